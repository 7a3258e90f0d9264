//! Loads, checks, runs, limits and swaps policy plugins.
