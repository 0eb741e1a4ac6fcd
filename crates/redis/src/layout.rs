/// Whose hashes and stored form a filter or a sketch has. It keeps them for life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Its error holds at every size.
    #[default]
    Bitsift,
    /// It gives RedisBloom's answers, and RedisBloom can load it.
    RedisBloom,
}

impl Layout {
    /// How to replicate a command that made a value of this layout: with the last letter of its name in
    /// the other case than the rest, as in `bf.reservE` for bitsift's and `BF.RESERVe` for RedisBloom's.
    ///
    /// An argument would say it more plainly, but RedisBloom and earlier releases would refuse that.
    pub(crate) fn spell(self, name: &str) -> String {
        let (rest, last) = name.split_at(name.len() - 1);
        match self {
            Layout::Bitsift => rest.to_ascii_lowercase() + &last.to_ascii_uppercase(),
            Layout::RedisBloom => rest.to_ascii_uppercase() + &last.to_ascii_lowercase(),
        }
    }

    /// The layout that a command's name is [spelled](Self::spell) for, if any.
    pub(crate) fn spelled(name: &[u8]) -> Option<Layout> {
        let name = str::from_utf8(name).ok()?;
        [Layout::Bitsift, Layout::RedisBloom].into_iter().find(|it| it.spell(name) == name)
    }
}
