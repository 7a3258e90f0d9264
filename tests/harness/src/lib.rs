//! Runs the berm binary against a real control plane, for tests and the demo.
