use bricksink_http::{Client, Error, ErrorKind, Host, Origin, Setting, Settings};

const PROFILES: &str = "\
; written by `databricks configure`
[DEFAULT]
host = default.example.com
token = default-token
warehouse_id = default-warehouse

[prod]
Host = https://prod.example.com/?o=1
client_id = prod-id
client_secret = a\\b=#;c
";

fn resolve(given: Settings, profiles: &str, variables: &[(&str, &str)]) -> Result<Settings, Error> {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join(".databrickscfg"), profiles).unwrap();
    let home = [("HOME", home.path().to_str().unwrap())];
    given.fill_from_variables(|name| {
        variables.iter().chain(&home).find(|(key, _)| *key == name).map(|(_, it)| it.to_string())
    })
}

fn profile(name: &str) -> Settings {
    Settings::new().with(Setting::Profile, name)
}

#[test]
fn explicit_values_win_over_the_environment_and_empty_means_unset() {
    let variables = [
        ("DATABRICKS_HOST", "env.example.com"),
        ("DATABRICKS_TOKEN", " env-token\n"),
        ("DATABRICKS_WAREHOUSE_ID", ""),
    ];
    let given = Settings::new().with(Setting::Host, "given.example.com");
    let settings = resolve(given, PROFILES, &variables).unwrap();
    assert_eq!(settings.host().unwrap().name(), "given.example.com");
    assert_eq!(settings.get(Setting::Token), Some("env-token"));
    assert_eq!(settings.origin(Setting::Token), Some(&Origin::Variable("DATABRICKS_TOKEN")));
    assert_eq!(settings.get(Setting::WarehouseId), None);
}

#[test]
fn the_default_profile_is_read_only_when_no_host_or_credential_is_set() {
    let token = |profiles: &str, variables| {
        let settings = resolve(Settings::new(), profiles, variables).unwrap();
        settings.get(Setting::Token).map(str::to_owned)
    };
    assert_eq!(token(PROFILES, &[]).unwrap(), "default-token");
    assert_eq!(token(PROFILES, &[("DATABRICKS_HOST", "other.example.com")]), None);
    assert_eq!(token("[__settings__]\ndefault_profile = b\n[b]\ntoken = t", &[]).unwrap(), "t");
    let from_notepad = format!("\u{feff}{}", PROFILES.replace('\n', "\r\n"));
    assert_eq!(token(&from_notepad, &[]).unwrap(), "default-token");
    assert_eq!(token("", &[]), None);
}

#[test]
fn a_named_profile_ignores_the_environments_workspace_and_inherits_nothing() {
    let variables = [
        ("DATABRICKS_WAREHOUSE_ID", "env-warehouse"),
        ("DATABRICKS_TOKEN", "env-token"),
        ("DATABRICKS_HOST", "env.example.com"),
        ("DATABRICKS_CONFIG_PROFILE", "prod"),
    ];
    for (given, variables) in [(profile("prod"), &variables[..3]), (Settings::new(), &variables)] {
        let settings = resolve(given, PROFILES, variables).unwrap();
        assert_eq!(settings.host().unwrap().to_string(), "https://prod.example.com");
        assert_eq!(settings.get(Setting::ClientSecret), Some("a\\b=#;c"));
        assert_eq!([Setting::Token, Setting::WarehouseId].map(|it| settings.get(it)), [None, None]);
    }
    let with_no_other_host = resolve(profile("prod"), PROFILES, &variables[..2]).unwrap();
    assert_eq!(with_no_other_host.get(Setting::WarehouseId), Some("env-warehouse"));
}

#[test]
fn mistakes_are_named_without_showing_secrets() {
    const HOST: (&str, &str) = ("DATABRICKS_HOST", "http://localhost");
    const TOKEN: (&str, &str) = ("DATABRICKS_TOKEN", "hush");
    const SECRET: (&str, &str) = ("DATABRICKS_CLIENT_SECRET", "hush");
    let cases: [(&str, &[_], _); 9] = [
        ("", &[], "host is not set: set DATABRICKS_HOST"),
        ("", &[HOST], "no credentials are set"),
        ("", &[HOST, SECRET], "client_id is not set"),
        ("", &[HOST, TOKEN, SECRET], "both a token (from DATABRICKS_TOKEN)"),
        ("", &[HOST, TOKEN, ("DATABRICKS_AUTH_TYPE", "magic")], "`magic` is not supported"),
        ("", &[("DATABRICKS_HOST", "https://me:hush@x"), TOKEN], "host from DATABRICKS_HOST"),
        (
            PROFILES,
            &[("DATABRICKS_CONFIG_PROFILE", "prd")],
            "no profile [prd]; it has: DEFAULT, prod",
        ),
        ("[a]\ntoken=hush", &[("DATABRICKS_CONFIG_PROFILE", "a")], "add `host` to profile [a]"),
        ("[DEFAULT]\nhush", &[], "invalid INI syntax"),
    ];
    for (profiles, variables, expected) in cases {
        let settings = resolve(Settings::new(), profiles, variables);
        assert!(!format!("{settings:?}").contains("hush"), "{settings:?}");
        let error = settings.and_then(|settings| Client::new(&settings)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Settings);
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!format!("{error:?}").contains("hush"), "{error:?}");
    }
}

#[test]
fn a_host_is_https_or_loopback() {
    let cases = [
        (" DBC-1.example.com/ ", Some("https://dbc-1.example.com")),
        ("https://a.example.com:443/sql/editor?o=1#x", Some("https://a.example.com")),
        ("a.example.com:8443", Some("https://a.example.com:8443")),
        ("http://localhost:8080", Some("http://localhost:8080")),
        ("http://[::1]:8080", Some("http://[::1]:8080")),
        ("http://a.example.com", None),
        ("http://127.0.0.1.example.com", None),
        ("ftp://localhost", None),
        ("", None),
    ];
    for (text, expected) in cases {
        assert_eq!(
            text.parse::<Host>().ok().map(|it| it.to_string()).as_deref(),
            expected,
            "{text}"
        );
    }
}
