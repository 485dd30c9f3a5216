use bricksink_source::{ErrorKind, Result, expand};

use crate::run::Site;

fn expanded(site: &Site, inputs: &[&str]) -> Result<Vec<String>> {
    let inputs: Vec<_> =
        inputs.iter().map(|input| site.path(input).display().to_string()).collect();
    let relative = |path: std::path::PathBuf| {
        path.strip_prefix(site.dir.path()).unwrap().display().to_string()
    };
    Ok(expand(&inputs)?.into_iter().map(relative).collect())
}

fn site() -> Site {
    let site = Site::new();
    let left_out =
        ["in/_SUCCESS", "in/.b.crc", "in/.git/x", "in/_temporary/x.csv", "markers/_SUCCESS"];
    for name in ["in/b.csv", "in/a/2.json", "in/a/1.json", "in/_c.csv", "odd[1].csv"]
        .iter()
        .chain(&left_out)
    {
        site.write(name, "");
    }
    site
}

#[test]
fn inputs_keep_their_order_and_each_is_sorted_by_name() {
    let site = site();
    let all = ["in/_c.csv", "in/a/1.json", "in/a/2.json", "in/b.csv"];
    let cases: [(&[&str], &[&str]); 5] = [
        (&["in"], &all),
        (&["in/*"], &all),
        (&["in/b.csv", "in/**/*.json"], &["in/b.csv", "in/a/1.json", "in/a/2.json"]),
        (&["odd[1].csv"], &["odd[1].csv"]),
        (&["in/.b.crc", "in/_SUCCESS"], &["in/.b.crc", "in/_SUCCESS"]),
    ];
    for (inputs, files) in cases {
        assert_eq!(expanded(&site, inputs).unwrap(), files);
    }
}

#[test]
fn an_input_that_cannot_be_meant_is_a_usage_error() {
    let site = site();
    site.write("table/_delta_log/0.json", "");
    for input in ["missing.csv", "in/*.tsv", "markers", "in/[", "table"] {
        let error = expanded(&site, &["in", input]).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(input), "{error}");
    }
}
