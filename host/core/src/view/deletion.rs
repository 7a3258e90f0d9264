use crate::{Text, Time};

/// A deletion that the API server has begun, and not finished.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Deletion {
    /// The `deletionTimestamp`. That of a pod includes its grace period.
    pub due: Time,
    pub finalizers: Vec<Text>,
}

impl Deletion {
    /// The garbage collector's finalizer, while it deletes the object's dependants.
    pub const FOREGROUND: &str = "foregroundDeletion";
    /// The garbage collector's finalizer, while it sets the object's dependants free.
    pub const ORPHAN: &str = "orphan";

    pub fn has(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|it| it == finalizer)
    }

    pub fn is_gc_finalizer(finalizer: &str) -> bool {
        [Deletion::FOREGROUND, Deletion::ORPHAN].contains(&finalizer)
    }
}
