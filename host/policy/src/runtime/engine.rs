//! Wasmtime's configuration. Machine code loads only under the settings that it was compiled with.

use wasmtime::{Config, PoolingAllocationConfig};

use crate::Limits;

/// A Rust component has three core instances and two tables. An interpreter with its shared
/// libraries has dozens of instances.
const CORE_INSTANCES_PER_CALL: u32 = 64;
const TABLES_PER_CALL: u32 = 8;

/// Clearing this much by hand is cheaper than faulting it in again for the next call.
const KEEP_RESIDENT: usize = 64 * 1024;

pub(crate) fn for_compiling(limits: &Limits) -> Config {
    let mut config = Config::new();
    config.cranelift_nan_canonicalization(true);
    set_common(&mut config, limits);
    config
}

pub(super) fn for_running(limits: &Limits, calls: u32) -> Config {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(calls)
        .total_memories(calls)
        .max_memories_per_component(1)
        .max_memory_size(limits.memory)
        .total_core_instances(calls * CORE_INSTANCES_PER_CALL)
        .max_core_instances_per_component(CORE_INSTANCES_PER_CALL)
        .total_tables(calls * TABLES_PER_CALL)
        .max_tables_per_component(TABLES_PER_CALL)
        .max_tables_per_module(TABLES_PER_CALL)
        .table_elements(limits.table_elements)
        .table_keep_resident(KEEP_RESIDENT);

    let mut config = Config::new();
    config.enable_compiler(false).allocation_strategy(pool);
    set_common(&mut config, limits);
    config
}

fn set_common(config: &mut Config, limits: &Limits) {
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        .max_wasm_stack(limits.stack)
        // A verdict must not depend on the processor.
        .relaxed_simd_deterministic(true)
        // Bounds checks in the code, in place of 4 GiB of address space for each slot.
        .memory_reservation(limits.memory as u64)
        .memory_guard_size(64 * 1024)
        .memory_may_move(false)
        // A failure is reported in one line, so nothing would read a backtrace.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
}
