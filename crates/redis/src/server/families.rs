//! A family of commands is whole or absent, and so are its values.
//!
//! Another module's commands cannot read a value of ours, and some do not say so: RedisBloom answers
//! that no item is in it.

use super::api::{self, Handle};
use super::registration::is_taken;
use super::types;
use crate::values::{TYPES, redis_bloom};
use crate::{Result, commands};

#[derive(Default)]
pub struct Families {
    served: Vec<&'static str>,
    /// Those that were wanted, but of which the server had a command or a type already.
    taken: Vec<&'static str>,
    /// The addresses of the server's types, as in [`redis_bloom::TYPES`]. Only a family that is served
    /// has one, so that RedisBloom can still be loaded beside the others.
    pub redis_bloom_types: [Option<usize>; redis_bloom::TYPES.len()],
}

impl Families {
    pub fn choose(context: Handle, wanted: &[&'static str]) -> Families {
        let mut families = Families::default();
        for family in commands::FAMILIES.into_iter().filter(|it| wanted.contains(it)) {
            match families.claim(context, family) {
                Ok(()) => families.served.push(family),
                Err(name) => {
                    let notice =
                        format!("the {family} family is left out: the server has {name} already");
                    api::warn(context, &notice);
                    families.taken.push(family);
                }
            }
        }
        families
    }

    /// Fails with the name of a command or a type that another module has.
    fn claim(&mut self, context: Handle, family: &str) -> std::result::Result<(), String> {
        let clash = commands::all().find(|it| it.family == family && is_taken(context, &it.name));
        clash.map_or(Ok(()), |command| Err(command.name))?;
        if let Some(number) = (0..self.redis_bloom_types.len()).find(|&it| TYPES[it].1 == family) {
            match types::register_redis_bloom(context, number).expose_provenance() {
                0 => return Err(format!("the type {:?}", redis_bloom::TYPES[number].name)),
                address => self.redis_bloom_types[number] = Some(address),
            }
        }
        Ok(())
    }

    pub fn serves(&self, family: &str) -> bool {
        self.served.contains(&family)
    }

    /// Whether a value of `family` may come in. It `is_replayed` if another server has taken it already:
    /// to refuse it then would lose it.
    ///
    /// Files with a value that another module would misread stop the server. They load if the load
    /// arguments leave that family out, which is the way to start such a server.
    pub fn admit(&self, family: &str, is_replayed: bool) -> Result<()> {
        if self.serves(family) {
            return Ok(());
        }
        let flags = api::server_flags();
        let is_loading = flags & (api::LOADING | api::ASYNC_LOADING) != 0;
        let why = match self.taken.contains(&family) {
            true if is_loading => {
                "another module has its commands, and would misread the value; start without that module, or keep the value unused by leaving the family out of the load argument `families`"
            }
            _ if is_loading || is_replayed => return Ok(()),
            true => "another module has its commands",
            false => "the load argument `families` leaves it out",
        };
        let refusal =
            format!("ERR the value needs bitsift's {family} family, which is absent: {why}");
        if flags & api::LOADING != 0 {
            // After a mere error the server would go on reading an AOF, and lose the key.
            api::warn(std::ptr::null_mut(), &refusal);
            std::process::exit(1);
        }
        Err(refusal.into())
    }
}
