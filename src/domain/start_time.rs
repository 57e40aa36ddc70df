//! Which of two runs is the newer. Ids cannot tell, since `merge` gives an old run a new id.

/// A version 7 UUID begins with the time in milliseconds, in this many characters.
const UUID_TIME_LENGTH: usize = "0190163d-8694".len();

/// When a run started. A later start is greater.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StartTime {
    second: String,
    /// Orders the runs of one second. Empty for a run of the first release, whose UUID is random.
    millisecond: String,
}

impl StartTime {
    pub fn new(started_at: &str, uuid: &str) -> Self {
        let millisecond = match uuid.split_at_checked(UUID_TIME_LENGTH) {
            Some((time, rest)) if rest.starts_with("-7") => time,
            _ => "",
        };
        Self { second: started_at.into(), millisecond: millisecond.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_uuid_that_holds_a_time_orders_the_runs_of_one_second() {
        let start = |second, uuid| StartTime::new(second, uuid);
        assert!(start("12:00:00", "0190163d-8694-7fff") < start("12:00:00", "0190163d-8695-7000"));
        assert!(start("12:00:00", "0190163d-8694-7fff") < start("12:00:01", "00000000-0000-4000"));
        assert_eq!(start("12:00:00", "ffffffff-ffff-4fff"), start("12:00:00", "0"));
    }
}
