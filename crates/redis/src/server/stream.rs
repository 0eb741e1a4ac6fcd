//! Reads and writes the fields of one value in a server's RDB stream.

use std::io;

use super::api::{Handle, api};
use crate::reply::error;
use crate::values::redis_bloom::fields::{Sink, Source};
use crate::{Error, Result};

const CUT_SHORT: Error = error("the value is cut short, or has a field of another type");

/// It lives within the call that the server passed its handle to.
pub struct Stream {
    handle: Handle,
    /// The last string that was read, or null.
    string: *mut u8,
}

impl Stream {
    pub fn new(handle: Handle) -> Stream {
        Stream { handle, string: std::ptr::null_mut() }
    }

    fn checked<T>(&self, field: T) -> Result<T> {
        // SAFETY: the stream is being read.
        if unsafe { (api().IsIOError)(self.handle) } == 0 { Ok(field) } else { Err(CUT_SHORT) }
    }

    fn free_string(&mut self) {
        // SAFETY: it is null or ours to free, and nothing borrows it while `self` is borrowed.
        unsafe { (api().Free)(std::mem::replace(&mut self.string, std::ptr::null_mut())) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.free_string();
    }
}

impl Source for Stream {
    fn number(&mut self) -> Result<u64> {
        // SAFETY: the stream is being read.
        self.checked(unsafe { (api().LoadUnsigned)(self.handle) })
    }

    fn double(&mut self) -> Result<f64> {
        // SAFETY: the stream is being read.
        self.checked(unsafe { (api().LoadDouble)(self.handle) })
    }

    fn string(&mut self) -> Result<&[u8]> {
        self.free_string();
        let mut length = 0;
        // SAFETY: a string that is not null has that length, and stays until it is freed.
        unsafe {
            self.string = (api().LoadStringBuffer)(self.handle, &mut length);
            if self.string.is_null() {
                return Err(CUT_SHORT);
            }
            Ok(std::slice::from_raw_parts(self.string, length))
        }
    }
}

/// The server notes its errors itself.
impl Sink for Stream {
    fn numbers(&mut self, numbers: &[u64]) -> io::Result<()> {
        // SAFETY: the stream is being written.
        numbers.iter().for_each(|&number| unsafe { (api().SaveUnsigned)(self.handle, number) });
        Ok(())
    }

    fn double(&mut self, double: f64) -> io::Result<()> {
        // SAFETY: the stream is being written.
        unsafe { (api().SaveDouble)(self.handle, double) };
        Ok(())
    }

    fn string(&mut self, string: &[u8]) -> io::Result<()> {
        // SAFETY: the stream is being written.
        unsafe { (api().SaveStringBuffer)(self.handle, string.as_ptr(), string.len()) };
        Ok(())
    }
}
