//! Names for the branches that planning can take. Logs show them, and the simulator counts them.

macro_rules! steps {
    ($($step:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Step { $($step),* }

        impl Step {
            pub const ALL: &[Step] = &[$(Step::$step),*];
        }
    };
}

steps! {
    // Requests
    Confirm, RereadAfterConflict, Resend, Throttle, GiveUpOnWrite, BackOff, Withdraw, Preempt, AwaitTarget,
    WriteUndone, GiveWayToClaim, TryBeforeRefill,
    // Guards
    PostponeVerdict, EndDeferral, ClampTarget, ChargeBudget, VetoByBudget, VetoSize, VetoRefusal, VetoLifetime, KeepAwake,
    // Sandboxes
    CreatePod, AdoptPod, LabelPod, LabelPodWithOwnKeys, DeleteDiscardedPod, DeleteLatePod, AwaitClaimStatus,
    SandboxReady, SandboxWaiting, SandboxFinished, SandboxInvalid, SandboxUnreadable, PodNameTaken,
    DeferLoss, Suspend, Suspended, Resume, RetryPod, RollBackPod, HoldRollBack, LiftRollBack,
    FollowClaimVerdict, RetryMember, DeleteFailedMember,
    SeveralPods, ForgetPodName, NotePodName, RenewOwner,
    // Deletions and restores
    SandboxDeleting, ClaimDeleting, TemplateDeleting, AbandonPod, LeaveTerminating, MemberOverdue, DeleteStranded,
    MarkRestored, ExpectRestored, TakeBack, ReleaseRestored,
    // Volumes, Services and NetworkPolicies
    CreateVolume, AdoptVolume, ReleaseVolume, NameVolume, CreateService, AdoptService, RepairService, DeleteService,
    PartNameTaken, CreateNetworkPolicy, AdoptNetworkPolicy, RepairNetworkPolicy, DeleteNetworkPolicy, TemplateAnnotation,
    // Expiry
    ExpireSandbox, DeleteExpiredSandbox, ReviveSandbox, ExpireClaim, DeleteExpiredClaim, ReviveClaim,
    // Resize
    ResizePod, ResizeWaiting, Resized, RetryResize, RollBackResize, LiftResizeRollBack,
    // Sessions
    WriteSession, RemoveSession, SweepSession, PublishWaiting, RetryPublish, VetoRollBack,
    // Claims
    TakeMember, AwaitMember, CreateColdSandbox, ReserveSandbox, Unbind, DeleteLoser,
    DeleteDiscardedSandbox, ClaimReady, ClaimWaiting, ClaimMirror, ClaimBlocked, JudgeOnAdoption,
    RetryClaim, RollBackClaim, LiftClaimRollBack, RestartClaim, SwitchToMember, RejectClaim, SyncSandbox,
    ForgetSandboxName, SandboxNameTaken, AnnotateAsUpstream,
    // Admission and lifetime
    QueueClaim, CallHead, YieldMember, RefuseClaim, AwaitSize, GiveUpSize, Sleep, Asleep, Wake, EndSandbox,
    // Routers
    AwaitRouters, ProbeBusy, VetoUnprobed, Drain, CancelDrain, WakeForRequest,
    // Pools and templates
    AwaitMemberList, StopGrowth, CreateMember, DeleteSurplus, DeleteStale, AdoptMember, PoolStatus, PoolAnnotation,
    LabelTemplate,
    // Rollouts
    StoreRevision, AdoptRevision, DeleteRevision, RecordRollout, ForgetRollout, BeginRollout, CreateCanary,
    DeleteCanary, ReleaseCanary, ReduceCanaries, MakeWay, RetryRollout, RollBackRollout, AcceptRevision, ReplaceMember,
}

/// A set of steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Steps([u64; Step::ALL.len().div_ceil(64)]);

impl Steps {
    pub(crate) fn insert(&mut self, step: Step) {
        self.0[step as usize / 64] |= 1 << (step as usize % 64);
    }

    pub fn contains(self, step: Step) -> bool {
        self.0[step as usize / 64] & (1 << (step as usize % 64)) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Step> {
        Step::ALL.iter().copied().filter(move |step| self.contains(*step))
    }
}
