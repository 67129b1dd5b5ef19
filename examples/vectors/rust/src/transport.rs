use serde_json::Value;

#[derive(Debug)]
pub enum Error {
    /// The server refused the request.
    Api { status: i32, code: String, message: String },
    Network(minreq::Error),
}

pub(crate) fn escape(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    text.bytes().map(|byte| if plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") }).collect()
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn send(method: minreq::Method, url: String, token: &str, body: Option<Value>) -> Result<Value, Error> {
    let mut request = minreq::Request::new(method, url).with_header("Authorization", format!("Bearer {token}"));
    if let Some(body) = body {
        request = request.with_header("Content-Type", "application/json").with_body(body.to_string());
    }
    let response = request.send().map_err(Error::Network)?;
    let told: Value = serde_json::from_slice(response.as_bytes()).unwrap_or_default();
    if response.status_code >= 400 {
        return Err(Error::Api { status: response.status_code, code: text(&told["code"]), message: text(&told["message"]) });
    }
    Ok(told)
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_is_not_text_reads_as_empty() {
        assert_eq!(super::text(&serde_json::Value::Null), "");
    }
}
