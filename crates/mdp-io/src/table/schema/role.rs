//! The roles of columns, and the headers that name them.

use std::{fmt, str::FromStr};

use unicode_normalization::UnicodeNormalization;

use crate::quoted;

/// The meaning of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the column of that name")]
pub enum Role {
    State,
    Action,
    Outcome,
    NextState,
    Probability,
    Reward,
    Weight,
    Terminated,
    Truncated,
    /// The episode ends, for a reason that is not given.
    Done,
    Episode,
    Step,
    Value,
    Budget,
    /// Orders the rows of an episode, like `Step` but without gaps.
    Time,
    /// Marks the rows in which a vector environment only resets.
    Reset,
    /// The probability with which the logging policy took the row's action.
    Propensity,
}

/// Each role's own name, then its other names without case, spaces or punctuation.
pub(super) const NAMES: [(Role, &str, &[&str]); 17] = [
    (
        Role::State,
        "state",
        &[
            "s",
            "states",
            "obs",
            "observation",
            "observations",
            "idstate",
            "idstatefrom",
            "stateid",
            "from",
            "fromstate",
            "statefrom",
            "currentstate",
        ],
    ),
    (Role::Action, "action", &["a", "act", "actions", "idaction", "actionid"]),
    (Role::Outcome, "outcome", &["idoutcome"]),
    (
        Role::NextState,
        "next_state",
        &[
            "s'",
            "sp",
            "s2",
            "ns",
            "sprime",
            "snext",
            "nexts",
            "next",
            "nextstates",
            "statenext",
            "state'",
            "stateprime",
            "newstate",
            "nextobs",
            "obsnext",
            "newobs",
            "nextobservation",
            "nextobservations",
            "idstateto",
            "nextstateid",
            "to",
            "tostate",
            "stateto",
            "successor",
        ],
    ),
    (Role::Probability, "probability", &["p", "prob", "probabilities"]),
    (Role::Reward, "reward", &["r", "rew", "rewards"]),
    (Role::Weight, "weight", &["w", "weights", "count", "counts"]),
    (
        Role::Terminated,
        "terminated",
        &["terminal", "terminals", "isterminal", "terminateds", "termination", "terminations"],
    ),
    (
        Role::Truncated,
        "truncated",
        &["timeout", "timeouts", "truncateds", "truncation", "truncations", "timelimittruncated"],
    ),
    (Role::Done, "done", &["dones", "isdone"]),
    (
        Role::Episode,
        "episode",
        &["ep", "episodes", "episodeid", "epsid", "idepisode", "run", "idrun", "trajectory", "trajectoryid", "traj"],
    ),
    (Role::Step, "step", &["t", "timestep", "idstep"]),
    (Role::Value, "value", &[]),
    (Role::Budget, "budget", &[]),
    (Role::Time, "time", &[]),
    (Role::Reset, "reset", &[]),
    (Role::Propensity, "propensity", &[]),
];

/// What a header suggests. A hint fills a role only if the role is still empty and the values agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Source,
    Target,
    PreviousState,
    Probability,
    Frequency,
    Subject,
    Time,
    Reset,
    Propensity,
    /// Row numbers that a data frame library wrote.
    Index,
}

/// Simplified headers, separated by spaces.
const HINTS: [(Hint, &str); 10] = [
    (Hint::Source, "source src origin sourcestate sourceid sourcenode fromnode fromid originstate statet"),
    (
        Hint::Target,
        "target dst dest destination targetstate targetid targetnode tonode toid destinationstate statet1 statetp1",
    ),
    (
        Hint::PreviousState,
        "prev previous prevstate previousstate stateprev stateprevious laststate oldstate priorstate lagstate statelag \
         prevobs previousobs prevobservation previousobservation",
    ),
    (Hint::Probability, "transitionprobability transitionprob transprob"),
    (Hint::Frequency, "freq frequency frequencies occurrences transitioncount"),
    (
        Hint::Subject,
        "subject subjectid user userid session sessionid patient patientid customer customerid visitor visitorid \
         participant participantid caseid caseconceptname sequenceid env envid envindex",
    ),
    (Hint::Time, "time times timestamp date datetime ts eventtime eventdate eventtimestamp createdat timetimestamp"),
    (Hint::Reset, "autoreset"),
    (
        Hint::Propensity,
        "propensity propensities pscore propensityscore actionprob actionprobability behaviorprob behaviourprob",
    ),
    (Hint::Index, "unnamed0 indexlevel0"),
];

impl Hint {
    pub(crate) fn from_header(header: &str) -> Option<Self> {
        // R's readr names an unnamed first column "...1".
        if matches!(header.trim(), "" | "...1") {
            return Some(Self::Index);
        }
        let header = simplified(header);
        HINTS.iter().find(|(_, names)| names.split(' ').any(|name| name == header)).map(|entry| entry.0)
    }
}

/// A header without case, width, spaces or punctuation.
pub(crate) fn simplified(header: &str) -> String {
    let characters = header.nfkc().flat_map(char::to_lowercase).map(|c| if matches!(c, '′' | '’') { '\'' } else { c });
    characters.filter(|&c| c.is_alphanumeric() || c == '\'').collect()
}

impl Role {
    /// Whether its cells name states, actions or outcomes.
    pub(crate) fn holds_labels(self) -> bool {
        matches!(self, Self::State | Self::NextState | Self::Action | Self::Outcome)
    }

    /// The role that a header names by default.
    pub(crate) fn of_header(header: &str) -> Option<Self> {
        Self::from_name(header).filter(|role| !matches!(role, Self::Time | Self::Reset | Self::Propensity))
    }

    fn from_name(header: &str) -> Option<Self> {
        let header = simplified(header);
        let is_own = |name: &str| name.bytes().filter(|&byte| byte != b'_').eq(header.bytes());
        NAMES.iter().find(|(_, name, others)| is_own(name) || others.contains(&&*header)).map(|entry| entry.0)
    }

    /// The role that a header names, given the user's own names.
    pub fn of_header_among(header: &str, chosen: &[(Self, String)]) -> Option<Self> {
        chosen
            .iter()
            .find(|(_, name)| is_same_header(header, name))
            .map(|choice| choice.0)
            .or_else(|| Self::of_header(header))
    }
}

pub(super) fn is_same_header(header: &str, name: &str) -> bool {
    !name.is_empty()
        && (header.trim() == name || (!simplified(name).is_empty() && simplified(header) == simplified(name)))
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(NAMES[*self as usize].1)
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let all = || NAMES.map(|entry| entry.1).join(", ");
        Self::from_name(name).ok_or_else(|| format!("{} is no column role; the roles are {}", quoted(name), all()))
    }
}
