use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::response::unexpected_json;
use crate::{Client, Error, ErrorKind, Request};

/// A list that the server hands out a page at a time.
#[derive(Debug)]
pub struct Pages<T> {
    client: Client,
    request: Request,
    field: &'static str,
    position: Position,
    item: PhantomData<fn() -> T>,
}

#[derive(Debug, PartialEq)]
enum Position {
    Start,
    Token(String),
    End,
}

impl<T: DeserializeOwned> Pages<T> {
    pub(crate) fn new(client: Client, request: Request, field: &'static str) -> Self {
        Self { client, request, field, position: Position::Start, item: PhantomData }
    }

    /// The next page, or `None` after the last. A page can be empty and still not be the last.
    pub async fn next_page(&mut self) -> Result<Option<Vec<T>>, Error> {
        let request = match &self.position {
            Position::Start => self.request.clone(),
            Position::Token(token) => self.request.clone().with_query("page_token", token),
            Position::End => return Ok(None),
        };
        let mut page: Map<String, Value> = self.client.json(&request).await?;
        let items: Option<Vec<T>> =
            serde_json::from_value(page.remove(self.field).unwrap_or_default())
                .map_err(|error| unexpected_json(&request, error))?;
        let next = match page.remove("next_page_token") {
            Some(Value::String(token)) if !token.is_empty() => Position::Token(token),
            _ => Position::End,
        };
        if next == self.position {
            let message = format!("{request} keeps returning the same page");
            return Err(Error::new(ErrorKind::InvalidReply, message));
        }
        self.position = next;
        Ok(Some(items.unwrap_or_default()))
    }

    /// The items of all remaining pages.
    pub async fn collect(mut self) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while let Some(page) = self.next_page().await? {
            items.extend(page);
        }
        Ok(items)
    }
}
