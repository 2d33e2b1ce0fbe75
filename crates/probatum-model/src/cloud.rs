//! Where Azure, Amazon Bedrock and Google Vertex serve a model, and in which format.

use probatum_core::Api;

use crate::SetupError;
use crate::known_providers::is_openais_own;
use crate::setup::Env;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cloud {
    Azure,
    Bedrock,
    Vertex,
}

impl Cloud {
    /// On Azure, `model` is a deployment, whose name need not tell what it is.
    pub(crate) fn api(self, model: &str) -> Api {
        match self {
            _ if model.contains("claude") => Api::Anthropic,
            Self::Vertex => Api::Gemini,
            Self::Azure => Api::OpenaiResponses,
            Self::Bedrock if is_openais_own(model) => Api::OpenaiResponses,
            Self::Bedrock => Api::OpenaiCompletions,
        }
    }

    /// The address that the cloud's own variables lead to.
    pub(crate) fn address(self, has_token: bool, env: Env<'_>) -> Result<String, SetupError> {
        let setting = |variables: &'static [&'static str]| {
            let found = variables.iter().find_map(|&name| Some((name, env(name)?)));
            let (variable, value) =
                found.ok_or(SetupError::MissingSetting { variable: variables[0] })?;
            // It becomes part of the address that the key goes to.
            match value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
                true => Ok(value),
                false => Err(SetupError::BadVariable {
                    variable: variable.into(),
                    expected: "letters, digits and dashes",
                }),
            }
        };
        Ok(match self {
            Self::Azure => {
                return Err(SetupError::MissingSetting { variable: "AZURE_OPENAI_ENDPOINT" });
            }
            Self::Bedrock => {
                let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"])?;
                format!("https://bedrock-runtime.{region}.amazonaws.com")
            }
            // A key belongs to its project.
            Self::Vertex if !has_token => "https://aiplatform.googleapis.com/v1".to_owned(),
            Self::Vertex => {
                let project = setting(&["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"])?;
                let location = match setting(&["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"]) {
                    Err(SetupError::MissingSetting { .. }) => "global".to_owned(),
                    location => location?,
                };
                let host = match &*location {
                    "global" => "aiplatform".to_owned(),
                    "us" | "eu" => format!("aiplatform.{location}.rep"),
                    region => format!("{region}-aiplatform"),
                };
                format!("https://{host}.googleapis.com/v1/projects/{project}/locations/{location}")
            }
        })
    }

    /// The path of an address that has none.
    pub(crate) fn usual_path(self, api: Api) -> &'static str {
        match (self, api) {
            (Self::Vertex, _) => "/v1",
            (_, Api::Anthropic) => "/anthropic/v1",
            _ => "/openai/v1",
        }
    }
}
