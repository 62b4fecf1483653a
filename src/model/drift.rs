//! The drift check's verdicts and costs. The check asks a model whether the code still matches what
//! a spec assumes.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, utoipa::ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DriftVerdict {
    NoDrift,
    MinorDrift,
    PremiseViolated,
    ManualReviewRequired,
}

impl DriftVerdict {
    pub fn passes(self) -> bool {
        matches!(self, Self::NoDrift | Self::MinorDrift)
    }
}

/// Why the check produced no verdict that can be trusted.
#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, utoipa::ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schema(as = Distrust)]
pub enum NoVerdictReason {
    NoProvider,
    PathJailFail,
    EmptySpec,
    NoFiles,
    UnreadableFile,
    OverBudget,
    DeletedFiles,
    Timeout,
    ProviderError,
    SchemaFail,
    FailedCitationVerification,
    /// The files kept changing while they were being checked.
    FilesChanging,
    /// ackmux itself could not run the check.
    Unavailable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct DriftReport {
    pub verdict: DriftVerdict,
    pub reason: Option<NoVerdictReason>,
    pub rationale: String,
    pub citations: Vec<Citation>,
    /// How many of the model's citations were dropped because their text is not in the cited file.
    pub dropped_citations: usize,
    pub cached: bool,
    #[schema(value_type = String, format = DateTime)]
    pub checked_at: Timestamp,
    pub model: Option<String>,
    /// The spec first, and then the other files, sorted by path.
    pub files: Vec<FileHash>,
}

impl DriftReport {
    /// A report that asks for a manual review, because the check gave no verdict.
    pub fn without_verdict(reason: NoVerdictReason, rationale: impl ToString) -> Self {
        Self {
            verdict: DriftVerdict::ManualReviewRequired,
            reason: Some(reason),
            rationale: rationale.to_string(),
            citations: Vec::new(),
            dropped_citations: 0,
            cached: false,
            checked_at: Timestamp::now(),
            model: None,
            files: Vec::new(),
        }
    }

    pub fn headline(&self) -> String {
        self.reason
            .map_or(self.verdict.to_string(), |reason| format!("{} ({reason})", self.verdict))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Citation {
    pub file: String,
    pub line: usize,
    pub end_line: usize,
    /// The text that the model quoted, as the file spells it.
    pub quote: String,
    /// The whole lines of the file that hold the quote.
    pub excerpt: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct FileHash {
    pub file: String,
    /// Null if the file no longer exists.
    pub sha256: Option<String>,
}

/// What the calls to models have cost on one day.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spend {
    /// The date in UTC.
    pub day: Date,
    pub calls: u32,
    pub spent_usd: f64,
    /// The part of `spent_usd` that is still the reserved estimate, because no usage was reported.
    pub reserved_usd: f64,
    pub budget_usd: f64,
    pub remaining_usd: f64,
}
