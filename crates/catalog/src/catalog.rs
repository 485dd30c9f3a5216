use bricksink_http::{Client, Request, encode_segment};
use bricksink_schema::TableName;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::table::RawTable;
use crate::{Error, ExternalLocation, Table, TableSummary, Volume};

pub(crate) const API: &str = "/api/2.1/unity-catalog";

/// The Unity Catalog of one workspace. Lists are sorted by name, and hold only what the caller
/// may see.
#[derive(Clone, Debug)]
pub struct Catalog {
    pub(crate) client: Client,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Catalog {
    /// Uses the workspace, credentials and retry policy of `client`.
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// Looks up a table.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`](crate::ErrorKind::NotFound) if there is none.
    pub async fn table(&self, name: &TableName) -> Result<Table, Error> {
        let table: RawTable = self.get("table", name, "SELECT").await?;
        table.into_table(name).map_err(|error| Error::schema(&format!("table {name}"), error))
    }

    /// Looks up a volume.
    pub async fn volume(&self, name: &TableName) -> Result<Volume, Error> {
        self.get("volume", name, "READ VOLUME").await
    }

    /// Looks up an external location.
    pub async fn external_location(&self, name: &str) -> Result<ExternalLocation, Error> {
        let request = Request::get(format!("{API}/external-locations/{}", encode_segment(name)));
        self.client.json(&request).await.map_err(|error| {
            Error::http(&format!("external location {name}"), "a privilege on it", error)
        })
    }

    /// The names of the catalogs.
    pub async fn catalogs(&self) -> Result<Vec<String>, Error> {
        Ok(sorted_names(self.list("catalogs", &[]).await?))
    }

    /// The names of the schemas in a catalog.
    pub async fn schemas(&self, catalog: &str) -> Result<Vec<String>, Error> {
        Ok(sorted_names(self.list("schemas", &[catalog]).await?))
    }

    /// The tables and views in a schema.
    pub async fn tables(&self, catalog: &str, schema: &str) -> Result<Vec<TableSummary>, Error> {
        let mut tables: Vec<TableSummary> = self.list("tables", &[catalog, schema]).await?;
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tables)
    }

    /// The volumes in a schema.
    pub async fn volumes(&self, catalog: &str, schema: &str) -> Result<Vec<Volume>, Error> {
        let mut volumes: Vec<Volume> = self.list("volumes", &[catalog, schema]).await?;
        volumes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(volumes)
    }

    async fn get<T: DeserializeOwned>(
        &self,
        kind: &str,
        name: &TableName,
        privilege: &str,
    ) -> Result<T, Error> {
        let request = Request::get(format!("{API}/{kind}s/{}", encode_segment(&name.full_name())));
        self.client.json(&request).await.map_err(|error| {
            let privileges = format!("USE CATALOG, USE SCHEMA and {privilege}");
            Error::http(&format!("{kind} {name}"), &privileges, error)
        })
    }

    async fn list<T: DeserializeOwned>(
        &self,
        kind: &'static str,
        parents: &[&str],
    ) -> Result<Vec<T>, Error> {
        // 0 asks for pages of the server's own size; with no value, the reply may be cut off.
        let mut request = Request::get(format!("{API}/{kind}")).with_query("max_results", 0);
        for (parameter, name) in ["catalog_name", "schema_name"].into_iter().zip(parents) {
            request = request.with_query(parameter, name);
        }
        self.client.pages(request, kind).collect().await.map_err(|error| {
            let place = if parents.is_empty() { "the workspace".into() } else { parents.join(".") };
            Error::http(&format!("the {kind} of {place}"), "USE CATALOG and USE SCHEMA", error)
        })
    }
}

fn sorted_names(items: Vec<Named>) -> Vec<String> {
    let mut names: Vec<_> = items.into_iter().map(|item| item.name).collect();
    names.sort();
    names
}
