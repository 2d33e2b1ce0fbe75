//! Makes the files that follow from the Rust source: above all, the SDKs' types.

mod schema;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::Result;
use crate::repository::{self, VERSION, root};
use crate::shell::{Run, program, tool};

const WARNING: &str = "Made by `cargo xtask generate` from the Rust source. Do not edit.";
const PYTHON: &str = "sdk/python/src/probatum";
const TYPESCRIPT: &str = "sdk/typescript/src/generated";

pub(crate) fn write() -> Result {
    for (path, text) in stale()? {
        fs::create_dir_all(root().join(&path).with_file_name(""))?;
        fs::write(root().join(&path), text)?;
        println!("wrote {path}");
    }
    Ok(())
}

pub(crate) fn require_current() -> Result {
    let stale: Vec<_> = stale()?.into_iter().map(|(path, _)| path).collect();
    if stale.is_empty() {
        return Ok(());
    }
    Err(format!("out of date: {}; run `cargo xtask generate`", stale.join(", ")).into())
}

/// Each file that is not what it should be, with what it should be.
fn stale() -> Result<Vec<(String, String)>> {
    let raw: Value =
        serde_json::from_str(&program(repository::binary()?, &["worker", "--schema"]).read()?)?;
    let (protocol, scratch) = (&raw["protocol"], tempfile::tempdir()?);
    let (client, worker) = (schema::simplify(&raw["client"])?, schema::simplify(&raw["worker"])?);
    let save = |name: &str, definitions: &Value| -> Result<PathBuf> {
        let path = scratch.path().join(name);
        fs::write(&path, json!({ "$defs": definitions }).to_string())?;
        Ok(path)
    };
    let (options, types) = (save("options.json", &client)?, save("types.json", &worker)?);

    let mut manifest: Value =
        serde_json::from_str(&repository::read("sdk/typescript/package.json")?)?;
    manifest["version"] = VERSION.into();
    let mut files = vec![
        (format!("{PYTHON}/options.py"), python(&options, "typing.TypedDict")?),
        (format!("{PYTHON}/types.py"), python(&types, "pydantic_v2.BaseModel")?),
        (
            format!("{PYTHON}/_version.py"),
            format!("# {WARNING}\n\nPROTOCOL = {protocol}\nVERSION = \"{VERSION}\"\n"),
        ),
        (format!("{TYPESCRIPT}/options.ts"), typescript(&options)?),
        (format!("{TYPESCRIPT}/types.ts"), typescript(&types)?),
        (
            format!("{TYPESCRIPT}/version.ts"),
            format!(
                "// {WARNING}\n\nexport const PROTOCOL = {protocol};\nexport const VERSION = \"{VERSION}\";\n"
            ),
        ),
        ("sdk/typescript/package.json".to_owned(), format!("{manifest:#}\n")),
    ];
    // A package can hold only what lies in its own directory.
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        for sdk in ["python", "typescript"] {
            files.push((format!("sdk/{sdk}/{licence}"), repository::read(licence)?));
        }
    }
    files.retain(|(path, text)| repository::read(path).ok().as_ref() != Some(text));
    Ok(files)
}

fn python(schema: &Path, kind: &str) -> Result<String> {
    let flags = "--input-file-type jsonschema --target-python-version 3.11 --skip-root-model --keep-model-order \
        --enum-field-as-literal all --use-type-alias --strict-nullable --use-schema-description \
        --use-field-description --use-inline-field-description --use-double-quotes --formatters builtin";
    let mut generator = tool("datamodel-codegen", &Vec::from_iter(flags.split_whitespace()));
    generator.args([
        "--output-model-type",
        kind,
        "--custom-file-header",
        &format!("# {WARNING}"),
        "--input",
    ]);
    generator.arg(schema).read()
}

fn typescript(schema: &Path) -> Result<String> {
    let made = program("node", &["sdk/typescript/scripts/types.js"]).arg(schema).read()?;
    Ok(format!("// {WARNING}\n\n{made}"))
}
