//! A client of the Vectors API.

mod transport;

use minreq::Method;
use serde_json::{json, Value};
pub use transport::Error;
use transport::{escape, text};

/// Calls the API for one account in one region.
pub struct Client {
    pub base_url: String,
    pub token: String,
    pub region: String,
    pub account_id: String,
}

#[derive(Debug)]
pub struct Bucket {
    pub name: String,
    pub dimension: u64,
    pub metric: String,
}

#[derive(Debug)]
pub struct Listing {
    pub keys: Vec<String>,
    pub truncated: bool,
}

impl Client {
    pub fn new(base_url: &str, token: &str, region: &str, account_id: &str) -> Self {
        Self { base_url: base_url.into(), token: token.into(), region: region.into(), account_id: account_id.into() }
    }

    pub fn create_bucket(&self, name: &str, dimension: u64, metric: Option<&str>) -> Result<Bucket, Error> {
        let mut body = json!({"name": name, "dimension": dimension});
        if let Some(metric) = metric {
            body["metric"] = metric.into();
        }
        let made = self.send(Method::Post, "/buckets", Some(body))?;
        let dimension = made["dimension"].as_u64().unwrap_or_default();
        Ok(Bucket { name: text(&made["name"]), dimension, metric: text(&made["metric"]) })
    }

    pub fn list_vectors(&self, bucket: &str, prefix: Option<&str>, limit: Option<u64>) -> Result<Listing, Error> {
        let mut target = format!("/buckets/{}/vectors?limit={}", escape(bucket), limit.unwrap_or(100));
        if let Some(prefix) = prefix {
            target += &format!("&prefix={}", escape(prefix));
        }
        let listing = self.send(Method::Get, &target, None)?;
        let keys = listing["keys"].as_array().into_iter().flatten().map(text).collect();
        Ok(Listing { keys, truncated: listing["truncated"] == true })
    }

    fn send(&self, method: Method, target: &str, body: Option<Value>) -> Result<Value, Error> {
        transport::send(method, format!("{}{target}", self.base_url), &self.token, body)
    }
}
