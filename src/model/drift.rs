//! Whether a spec's premises still hold.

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

/// Why no verdict can be trusted.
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
    /// The files would not stand still while they were checked.
    FilesChanging,
    /// ackmux itself could not make the check.
    Unavailable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct DriftReport {
    pub verdict: DriftVerdict,
    pub reason: Option<NoVerdictReason>,
    pub rationale: String,
    pub citations: Vec<Citation>,
    /// Those that the model gave, and that are not in their file.
    pub dropped_citations: usize,
    pub cached: bool,
    #[schema(value_type = String, format = DateTime)]
    pub checked_at: Timestamp,
    pub model: Option<String>,
    /// The spec, and then the files in the order of their paths.
    pub files: Vec<FileHash>,
}

impl DriftReport {
    pub fn untrusted(reason: NoVerdictReason, rationale: impl ToString) -> Self {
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
    /// Both are the file's own text: what was quoted, and the lines that hold it.
    pub quote: String,
    pub excerpt: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct FileHash {
    pub file: String,
    /// `None` if it is gone.
    pub sha256: Option<String>,
}

/// One day's calls of models.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spend {
    /// In UTC.
    pub day: Date,
    pub calls: u32,
    pub spent_usd: f64,
    /// The part of that which stands at its reservation, with no usage reported.
    pub reserved_usd: f64,
    pub budget_usd: f64,
    pub remaining_usd: f64,
}
