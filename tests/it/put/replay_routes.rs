use crate::support::Site;

#[tokio::test(flavor = "multi_thread")]
async fn each_letter_is_replayed_by_the_route_that_rejected_it() {
    let site = Site::with_table("id BIGINT, day DATE").await;
    for (id, route) in [(1, "copy"), (2, "zerobus"), (3, "copy")] {
        site.load_stdin(format!("{{\"id\":{id},\"day\":\"02/03/2026\"}}"), &["--via", route])
            .await
            .expect(3);
    }
    let replay = ["dlq", "replay", "--json", "--date-format=%d/%m/%Y"];
    let streamed = site.letters().await[1]["id"].as_str().unwrap().to_owned();
    site.run(&[&replay[..], &["--id", &streamed]].concat()).await.expect(0).counts([1, 0, 0]);
    assert!(site.statements("COPY").is_empty());

    site.load_stdin(r#"{"id":4,"day":"02/03/2026"}"#, &["--via=zerobus"]).await.expect(3);
    site.run(&replay).await.expect(0).counts([3, 0, 0]);
    assert_eq!((site.ids().await, site.statements("COPY").len()), (vec![1, 2, 3, 4], 1));
}
