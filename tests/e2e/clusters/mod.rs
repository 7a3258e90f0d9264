//! What real clusters do: admission, quotas, lost nodes, finalizers, restores and greedy tenants.

mod admission;
mod date_times;
mod deletion;
mod etcd_restore;
mod names;
mod nodes;
mod object_restore;
mod placement;
mod quota;
mod several_namespaces;
mod surroundings;
mod tenants;
