//! `bricksink edit`.

use serde_json::{Value, json};

use super::{EVERY_VALUE, each_compute, site_with_every_type};
use crate::support::{Ran, Site, TABLE};

async fn edit(site: &Site, arguments: &[&str]) -> Ran {
    site.run(&[&["edit", "--table", TABLE], arguments].concat()).await
}

async fn orders() -> Site {
    let site =
        Site::with_table("id INT NOT NULL, status STRING, price DECIMAL(5,2), due DATE").await;
    site.sql("INSERT INTO t (id, status) VALUES (7, 'open'), (8, 'open'), (8, 'held')").await;
    site
}

#[tokio::test]
async fn one_row_is_changed_by_the_conversion_rules_or_deleted() {
    let site = orders().await;
    let values =
        ["--set", "Status=a=b' OR 1 --", "--set", "price=1.005", "--set", "due=5 Jan 2024"];
    edit(&site, &[&["--key", "id=+7.0"], &values[..]].concat())
        .await
        .expect(0)
        .says("changed 1 row");
    assert_eq!(
        site.rows().await[0],
        json!({"id": 7, "status": "a=b' OR 1 --", "price": "1.01", "due": "2024-01-05"})
    );

    edit(
        &site,
        &["--key", "due=2024/1/5", "--set", "status=", "--set", "price=", "--set-null", "due"],
    )
    .await
    .expect(0);
    edit(&site, &["--key", "id=8", "--key", "status=open", "--delete"])
        .await
        .expect(0)
        .says("deleted 1 row");
    let row = |id, status| json!({"id": id, "status": status, "price": null, "due": null});
    assert_eq!(site.rows().await, [row(7, ""), row(8, "held")]);
}

#[tokio::test]
async fn every_type_is_set_as_a_load_would() {
    let site = site_with_every_type().await;
    let loaded = site.rows().await.remove(0);
    let record: serde_json::Map<_, _> =
        serde_json::from_str(EVERY_VALUE.trim().lines().next().unwrap()).unwrap();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    // An argument cannot hold a NUL.
    let given = record.iter().filter(|(name, _)| *name != "id");
    let sets = Vec::from_iter(
        given.map(|(name, value)| format!("--set={name}={}", text(value).replace('\0', ""))),
    );
    for (id, compute) in [2, 3].into_iter().zip(each_compute(&site)) {
        let key = format!("--key=id={id}");
        let arguments =
            Vec::from_iter(sets.iter().chain([&key]).map(String::as_str).chain(compute));
        edit(&site, &[&arguments[..], &["--binary", "base64"]].concat()).await.expect(0);
        let mut expected = loaded.clone();
        (expected["id"], expected["text"]) =
            (id.into(), text(&loaded["text"]).replace('\0', "").into());
        assert_eq!(site.rows().await[id - 1], expected);
    }
    edit(&site, &["--key", "id=1", "--key", "fixed=x", "--delete"]).await.expect(0);
}

#[tokio::test]
async fn a_wrong_key_or_value_changes_nothing() {
    let site = orders().await;
    let before = site.sql("SELECT * FROM t ORDER BY id, status").await;
    let mistakes: [(&[_], _, _); 8] = [
        (&["--key", "id=8", "--set", "status=done"], 1, "2 rows have that key"),
        (&["--key", "id=8", "--delete"], 1, "2 rows have that key"),
        (&["--key", "id=9", "--delete"], 1, "no row has that key"),
        (&["--key", "id=7.5", "--delete"], 2, "7.5"),
        (&["--key", "id=7", "--set", "due=01/05/2024"], 2, "--date-format"),
        (&["--key", "id=7", "--set", "staus=done"], 2, "did you mean `status`?"),
        (&["--key", "id=7", "--set-null", "id"], 2, "is required"),
        (&["--key", "id=7"], 2, "--set"),
    ];
    for (arguments, code, words) in mistakes {
        edit(&site, arguments).await.expect(code).says(words);
    }
    assert_eq!(site.sql("SELECT * FROM t ORDER BY id, status").await, before);
}

#[tokio::test]
async fn a_key_that_comes_to_match_two_rows_changes_neither() {
    let site = orders().await;
    let second = "INSERT INTO t (id) VALUES (7)";
    site.faults(json!([{"on": "submit", "matching": "MERGE", "do": "sql", "sql": second}]));
    edit(&site, &["--key", "id=7", "--delete"]).await.expect(1).says("changed meanwhile");
    assert_eq!(site.ids().await, [7, 7, 8, 8]);
}

#[tokio::test]
async fn a_lost_reply_is_reported_and_not_sent_again() {
    let site = orders().await;
    site.faults(json!([{"on": "submit", "matching": "MERGE", "do": "lose_reply"}]));
    edit(&site, &["--key", "id=7", "--delete"])
        .await
        .expect(1)
        .says("could not tell whether the row was edited");
    assert_eq!(site.statements("MERGE").len(), 1);
}
