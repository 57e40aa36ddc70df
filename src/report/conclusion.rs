//! The word for a conclusion, which is the same in reports, diffs and JSON.

use crate::analysis::tally::Conclusion;

pub fn conclusion_name(conclusion: Conclusion) -> &'static str {
    match conclusion {
        Conclusion::Passed => "passed",
        Conclusion::Failed => "failed",
        Conclusion::Broken => "broken",
        Conclusion::Interrupted => "interrupted",
    }
}
