//! All memory comes from the server, which so counts it. A refusal is a null, and no crash.

use std::alloc::{GlobalAlloc, Layout, System};

use super::api::API;

/// What the server's allocator promises.
const ALIGNMENT: usize = size_of::<usize>();

struct Server;

#[global_allocator]
static ALLOCATOR: Server = Server;

// SAFETY: `API` is set before a server's module allocates anything and never in another program, so
// each block goes back to where it came from. A stricter alignment is met inside a larger block,
// whose address is kept in the word before.
unsafe impl GlobalAlloc for Server {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the aligned address is from one word to `align` bytes into the block.
        unsafe {
            let Some(api) = API.get() else { return System.alloc(layout) };
            if layout.align() <= ALIGNMENT {
                return (api.TryAlloc)(layout.size().max(ALIGNMENT));
            }
            let block = (api.TryAlloc)(layout.size() + layout.align());
            if block.is_null() {
                return block;
            }
            let aligned = block.add(layout.align() - block.addr() % layout.align());
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the inverse of `alloc`, under the same layout.
        unsafe {
            match API.get() {
                None => System.dealloc(address, layout),
                Some(api) if layout.align() <= ALIGNMENT => (api.Free)(address),
                Some(api) => (api.Free)(address.cast::<*mut u8>().sub(1).read()),
            }
        }
    }
}
