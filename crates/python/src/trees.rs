//! Words and networks.

use bitsift_io::lines::logged_address;
use bitsift_tree::{Dictionary, HEAVIEST, IpNet, Query, parse_networks};
use pyo3::prelude::*;

use crate::errors::{Result, failure};
use crate::keys::{Key, bytes_of, for_each_batch};

#[pyclass(module = "bitsift._native")]
pub struct Words(bitsift_tree::Words);

#[pymethods]
impl Words {
    #[new]
    fn new() -> Words {
        Words(bitsift_tree::Words::new())
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> Result<Words> {
        Ok(Words(Dictionary::open(data)?.to_words()))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn count(&self) -> usize {
        self.0.len()
    }

    fn get(&self, word: &Bound<PyAny>) -> Result<Option<f64>> {
        Ok(self.0.get(&bytes_of(word)?).map(|&(weight, ())| weight))
    }

    /// With no weight, takes the word out.
    fn set(&mut self, word: &Bound<PyAny>, weight: Option<f64>) -> Result<()> {
        match weight {
            Some(weight) if (0.0..=HEAVIEST).contains(&weight) => {
                self.0.insert(&bytes_of(word)?, weight, ())
            }
            Some(_) => return Err(failure("a weight is from 0 to 2^53")),
            None => self.0.remove(&bytes_of(word)?),
        };
        Ok(())
    }

    fn add(&mut self, word: &Bound<PyAny>, weight: f64) -> Result<()> {
        Ok(self.0.add(&bytes_of(word)?, weight)?)
    }

    fn update(&mut self, words: &Bound<PyAny>) -> Result<()> {
        for_each_batch(
            words,
            |word| Ok(word.with_bytes(<[u8]>::to_vec)),
            |batch| Ok(batch.iter().try_for_each(|word| self.0.add(word, 1.0))?),
        )
    }

    fn all(&self) -> Vec<Vec<u8>> {
        self.0.iter().map(|(word, _)| word).collect()
    }

    fn complete(
        &self,
        text: &Bound<PyAny>,
        count: usize,
        edits: u8,
        whole_word: bool,
    ) -> Result<Vec<Vec<u8>>> {
        Ok(self
            .0
            .complete(&Query { text: &bytes_of(text)?, count, edits, whole_word })?
            .into_iter()
            .map(|it| it.word)
            .collect())
    }
}

#[pyclass(frozen, module = "bitsift._native")]
pub struct Networks(bitsift_tree::Networks);

fn described((network, label): (IpNet, &[u8])) -> (String, String) {
    (network.to_string(), String::from_utf8_lossy(label).into_owned())
}

#[pymethods]
impl Networks {
    #[new]
    fn new(entries: Vec<(String, String)>) -> Result<Networks> {
        let mut all = Vec::new();
        for (text, label) in &entries {
            let networks = parse_networks(text)
                .map_err(|cause| failure(format!("{text:?} is no network: {cause}")))?;
            all.extend(networks.map(|network| (network, label)));
        }
        Ok(Networks(all.into_iter().collect()))
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> Result<Networks> {
        Ok(Networks(bitsift_tree::Networks::from_bytes(data)?))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn count(&self) -> usize {
        self.0.len()
    }

    fn all(&self) -> Vec<(String, String)> {
        self.0.iter().map(described).collect()
    }

    /// For each address, the label of its longest network, or else that network.
    fn lookup(&self, addresses: &Bound<PyAny>) -> Result<Vec<Option<String>>> {
        let (address, mut found) = (|key: Key| Ok(key.with_bytes(logged_address)), Vec::new());
        for_each_batch(addresses, address, |batch| {
            let matches = batch.iter().map(|&address| self.0.lookup(address?).map(described));
            found.extend(matches.map(|it| {
                it.map(|(network, label)| if label.is_empty() { network } else { label })
            }));
            Ok(())
        })?;
        Ok(found)
    }
}
