//! Wraps the core module that cargo builds in the component that Berm loads.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use wit_component::{ComponentEncoder, DecodedWasm};

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [source, destination] = arguments.as_slice() else {
        bail!("usage: componentize MODULE.wasm COMPONENT.wasm");
    };
    let module = fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
    let component = encode(&module).with_context(|| format!("{} is not a plugin", source.display()))?;
    fs::write(destination, component).with_context(|| format!("cannot write {}", destination.display()))
}

fn encode(module: &[u8]) -> Result<Vec<u8>> {
    let component = ComponentEncoder::default().validate(true).module(module)?.encode()?;
    let DecodedWasm::Component(resolve, world) = wit_component::decode(&component)? else {
        bail!("it holds only WIT");
    };
    let world = &resolve.worlds[world];
    for import in world.imports.keys().map(|key| resolve.name_world_key(key)) {
        ensure!(import.starts_with("berm:policy/"), "it imports {import}, which Berm does not provide");
    }
    ensure!(!world.exports.is_empty(), "it exports no hook: call one of the SDK's export macros");
    Ok(component)
}
