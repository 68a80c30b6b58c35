//! Huge pages for large blocks of fresh memory. With small ones, the system takes longer to hand a
//! block over than a kernel takes to fill it.

use std::alloc::{GlobalAlloc, Layout, System};

/// Advice only: it changes no contents, and the system may ignore it.
pub fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    cfg_select! {
        target_os = "linux" => {
            const HUGE_PAGE: usize = 2 << 20;
            if bytes >= 2 * HUGE_PAGE && !start.is_null() {
                let skipped = start.align_offset(HUGE_PAGE);
                let whole = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
                // SAFETY: the range lies within the caller's block.
                unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
            }
        }
        _ => {
            let _ = (start, bytes);
        }
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn advised(start: *mut u8, bytes: usize) -> *mut u8 {
    prefer_huge_pages(start, bytes);
    start
}

// SAFETY: each call goes to the system's allocator, with the same arguments.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        advised(unsafe { System.realloc(start, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        unsafe { System.dealloc(start, layout) }
    }
}
