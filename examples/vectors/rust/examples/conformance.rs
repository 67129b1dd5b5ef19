use serde_json::{json, Value};
use vectors::{Client, Error};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn answer(operation: &str, client: &Client, inputs: &Value) -> Result<Value, Error> {
    let body = &inputs["body"];
    let result = match operation {
        "createBucket" => {
            let dimension = body["dimension"].as_u64().unwrap();
            let made = client.create_bucket(text(&body["name"]), dimension, body["metric"].as_str())?;
            json!({"name": made.name, "dimension": made.dimension, "metric": made.metric})
        }
        "listVectors" => {
            let listing = client.list_vectors(text(&inputs["bucket"]), inputs["prefix"].as_str(), inputs["limit"].as_u64())?;
            json!({"keys": listing.keys, "truncated": listing.truncated})
        }
        _ => return Ok(json!({"missing": true})),
    };
    Ok(json!({"result": result}))
}

fn main() {
    for line in std::io::stdin().lines() {
        let call: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let [url, token, region, account] = ["base_url", "token", "region", "account_id"].map(|name| text(&call["client"][name]));
        match answer(text(&call["operation"]), &Client::new(url, token, region, account), &call["inputs"]) {
            Ok(said) => println!("{said}"),
            Err(Error::Api { status, code, message }) => {
                println!("{}", json!({"error": {"status": status, "code": code, "message": message}}))
            }
            Err(other) => panic!("{other:?}"),
        }
    }
}
