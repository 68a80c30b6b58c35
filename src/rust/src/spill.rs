//! Columns in temporary files, which R and the core then read as if they were in memory.

use std::ffi::c_void;
use std::fs::OpenOptions;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use extendr_api::prelude::*;
use extendr_api::robj::GetSexp;
use implicitsgd_core::fingerprint::{Hashed, table_fingerprint};
use memmap2::MmapMut;

use crate::borrow::{Fields, integers, reals, words};
use crate::with_workers;

unsafe extern "C" {
    fn implicitsgd_mapped(
        like: *mut c_void,
        address: *mut u8,
        length: usize,
        owner: *mut c_void,
    ) -> *mut c_void;
}

/// The system caches a file in pieces as large as its writes, and maps a whole piece when any of it
/// is read.
const WRITTEN_BYTES: usize = 64 << 10;

/// Unmapped once R has let go of every vector in them.
#[derive(Debug)]
struct Maps(Arc<Vec<MmapMut>>);

/// The system's words for a failure, or `NULL`.
fn complaint(result: io::Result<()>) -> Robj {
    result.map_or_else(|error| error.to_string().into(), Robj::from)
}

// Writes `values` after the first `skip` elements of a file.
#[extendr]
fn rust_write_at(path: &str, skip: f64, values: Robj) -> Robj {
    let width = if values.is_real() { 8 } else { 4 };
    complaint(OpenOptions::new().write(true).create(true).truncate(false).open(path).and_then(
        |mut file| {
            file.seek(SeekFrom::Start(skip as u64 * width))?;
            let bytes: &[u8] = bytemuck::cast_slice(words(&values));
            bytes.chunks(WRITTEN_BYTES).try_for_each(|part| file.write_all(part))
        },
    ))
}

// Each column has a `path`, a vector `like` it, its `attributes`, and perhaps `codes` that replace
// those in the file. Gives the vectors, or a complaint.
#[extendr]
fn rust_map_columns(columns: List, trim: bool) -> Robj {
    let columns: Vec<_> =
        columns.values().map(|column| Fields::new(&column.as_list().unwrap_or_default())).collect();
    let mut maps = match columns.iter().map(map_column).collect::<io::Result<Vec<_>>>() {
        Ok(maps) => maps,
        Err(error) => return complaint(Err(error)),
    };
    let places: Vec<_> = maps.iter_mut().map(|map| (map.as_mut_ptr(), map.len())).collect();
    let maps = Maps(Arc::new(maps));
    if trim {
        resident::keep_small(&maps.0);
    }
    let owner = ExternalPtr::new(maps);
    let vectors = columns.iter().zip(places).map(|(column, (address, bytes))| {
        let like = column.get("like");
        let length = bytes / if like.is_real() { 8 } else { 4 };
        // SAFETY: the vector protects `owner`, which keeps so many elements mapped at `address`.
        let mut vector = unsafe {
            Robj::from_sexp(
                implicitsgd_mapped(like.get().cast(), address, length, owner.get().cast()).cast(),
            )
        };
        for (name, value) in column.get("attributes").as_list().unwrap_or_default().iter() {
            vector
                .set_attrib(Symbol::from_string(name), value)
                .expect("attributes of its first rows");
        }
        vector
    });
    List::from_values(vectors.collect::<Vec<_>>()).into()
}

fn map_column(column: &Fields) -> io::Result<MmapMut> {
    let file = OpenOptions::new()
        .read(true)
        .write(true)
        .open(column.get("path").as_str().unwrap_or_default())?;
    // SAFETY: the file is a temporary one of this process, which nothing else writes to.
    let mut map = unsafe { MmapMut::map_mut(&file)? };
    let codes = integers(&column.get("codes"));
    if !codes.is_empty() {
        for code in
            bytemuck::cast_slice_mut::<u8, i32>(&mut map).iter_mut().filter(|code| **code > 0)
        {
            *code = codes[*code as usize - 1];
        }
        resident::release(&map);
    }
    Ok(map)
}

/// Pages of a file that have been read count towards a process's memory until the system wants
/// them back. Giving them up early keeps that figure small, whatever the size of the file.
#[cfg(target_os = "linux")]
mod resident {
    use std::sync::Arc;
    use std::time::Duration;

    use memmap2::{MmapMut, UncheckedAdvice};

    const MOST_BYTES: usize = 32 << 20;
    const INTERVAL: Duration = Duration::from_millis(2);

    pub fn release(map: &MmapMut) {
        // SAFETY: the pages of a shared mapping are read again from the file, unchanged.
        let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }

    fn file_bytes() -> Option<usize> {
        let pages: usize =
            std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(2)?.parse().ok()?;
        Some(pages << 12)
    }

    /// Watches from a thread of its own, which ends with the maps.
    pub fn keep_small(maps: &Arc<Vec<MmapMut>>) {
        let large = maps.iter().map(|map| map.len()).sum::<usize>() > MOST_BYTES;
        let Some(mut least) = file_bytes().filter(|_| large) else { return };
        let watched = Arc::downgrade(maps);
        // Without the thread only the figure is larger.
        let _ = std::thread::Builder::new().spawn(move || {
            while let Some(maps) = watched.upgrade() {
                if file_bytes() > Some(least + MOST_BYTES) {
                    maps.iter().for_each(release);
                    least = least.min(file_bytes().unwrap_or(least));
                }
                drop(maps);
                std::thread::sleep(INTERVAL);
            }
        });
    }
}

#[cfg(not(target_os = "linux"))]
mod resident {
    pub fn release(_: &memmap2::MmapMut) {}

    pub fn keep_small(_: &std::sync::Arc<Vec<memmap2::MmapMut>>) {}
}

// Levels must be in UTF-8.
#[extendr]
fn rust_table_fingerprint(columns: List, session: List) -> Robj {
    let hashed = |column: Robj| match column.levels() {
        Some(levels) => Hashed::labelled(integers(&column), levels),
        None if column.is_real() => Hashed::Reals(reals(&column)),
        None => Hashed::Integers(integers(&column)),
    };
    let columns: Vec<_> = columns.values().map(hashed).collect();
    with_workers(&session, true, |workers| {
        Ok(format!("{:016x}", table_fingerprint(&columns, workers)?).into())
    })
}

extendr_module! {
    mod spill;
    fn rust_write_at;
    fn rust_map_columns;
    fn rust_table_fingerprint;
}
