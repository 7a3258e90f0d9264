//! From the bytes that were shipped to something that looks like a component.

use std::io::{ErrorKind, Read};

use flate2::read::MultiGzDecoder;

use crate::limits::Size;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const WASM_MAGIC: &[u8] = b"\0asm";
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

pub(crate) fn unpack(code: Vec<u8>, max_size: usize) -> Result<Vec<u8>, String> {
    let wasm = if code.starts_with(GZIP_MAGIC) { gunzip(&code, max_size)? } else { code };
    if wasm.is_empty() {
        Err("the plugin is empty".into())
    } else if wasm.len() > max_size {
        Err(format!("the plugin is larger than the limit of {} once decompressed", Size(max_size)))
    } else if wasm.starts_with(CORE_MODULE_HEADER) {
        Err("the plugin is a core WebAssembly module, not a component; \
             `wasm-tools component new` makes one from it"
            .into())
    } else if !wasm.starts_with(WASM_MAGIC) {
        Err("the plugin is neither WebAssembly nor gzipped WebAssembly".into())
    } else {
        Ok(wasm)
    }
}

/// Stops one byte past `max_size`.
fn gunzip(compressed: &[u8], max_size: usize) -> Result<Vec<u8>, String> {
    let mut plain = Vec::new();
    match MultiGzDecoder::new(compressed).take((max_size as u64).saturating_add(1)).read_to_end(&mut plain) {
        Ok(_) => Ok(plain),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Err("the plugin is truncated: its gzip stream ends early".into())
        }
        Err(error) => Err(format!("the plugin cannot be decompressed: {error}")),
    }
}
