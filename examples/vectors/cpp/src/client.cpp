#include <nlohmann/json.hpp>

#include "transport.hpp"

namespace vectors {

using nlohmann::json;

static json send(const Client& client, const char* method, const std::string& target, const json& body = {}) {
    Response response = exchange(client, method, target, body.is_null() ? "" : body.dump());
    json told = json::parse(response.body, nullptr, false);
    if (response.status >= 400) throw ApiError(response.status, told.at("code"), told.at("message"));
    return told;
}

Bucket Client::create_bucket(const Bucket& bucket) const {
    json body = {{"name", bucket.name}, {"dimension", bucket.dimension}};
    if (bucket.metric) body["metric"] = *bucket.metric;
    json made = send(*this, "POST", "/buckets", body);
    return {made.at("name"), made.at("dimension"), made.value("metric", "cosine")};
}

Listing Client::list_vectors(const std::string& bucket, const std::optional<std::string>& prefix,
                             std::optional<int> limit) const {
    std::string target = "/buckets/" + escape(bucket) + "/vectors?limit=" + std::to_string(limit.value_or(100));
    if (prefix) target += "&prefix=" + escape(*prefix);
    json listing = send(*this, "GET", target);
    return {listing.at("keys"), listing.at("truncated")};
}

}  // namespace vectors
