use bitsift_io::lines::KeyRule;

use crate::budget::Budget;
use crate::temporary::Temporary;

/// What all parts of a running job share.
pub struct Context<'a> {
    pub rule: &'a KeyRule,
    pub budget: Budget,
    pub temporary: Temporary,
}
