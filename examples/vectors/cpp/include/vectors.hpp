#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace vectors {

/// A request that the server refused.
struct ApiError : std::runtime_error {
    ApiError(long status, const std::string& code, const std::string& message)
        : std::runtime_error(message), status(status), code(code) {}
    long status;
    std::string code;
};

struct Bucket {
    std::string name;
    int dimension;
    std::optional<std::string> metric;
};

struct Listing {
    std::vector<std::string> keys;
    bool truncated;
};

/// Calls the API for one account in one region.
struct Client {
    std::string base_url, token, region, account_id;

    Bucket create_bucket(const Bucket& bucket) const;
    Listing list_vectors(const std::string& bucket, const std::optional<std::string>& prefix = {},
                         std::optional<int> limit = {}) const;
};

}  // namespace vectors
