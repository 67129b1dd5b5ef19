#include <iostream>
#include <nlohmann/json.hpp>

#include "vectors.hpp"

using nlohmann::json;

template <class T>
std::optional<T> given(const json& values, const char* name) {
    return values.contains(name) ? std::optional<T>(values[name].get<T>()) : std::nullopt;
}

json answer(const std::string& operation, const vectors::Client& client, json inputs) {
    json body = inputs["body"];
    if (operation == "createBucket") {
        auto made = client.create_bucket({body["name"], body["dimension"], given<std::string>(body, "metric")});
        return {{"result", {{"name", made.name}, {"dimension", made.dimension}, {"metric", *made.metric}}}};
    }
    if (operation == "listVectors") {
        auto listing = client.list_vectors(inputs["bucket"], given<std::string>(inputs, "prefix"), given<int>(inputs, "limit"));
        return {{"result", {{"keys", listing.keys}, {"truncated", listing.truncated}}}};
    }
    return {{"missing", true}};
}

int main() {
    for (std::string line; std::getline(std::cin, line);) {
        json call = json::parse(line), to = call["client"], said;
        try {
            said = answer(call["operation"], {to["base_url"], to["token"], to["region"], to["account_id"]}, call["inputs"]);
        } catch (const vectors::ApiError& error) {
            said = {{"error", {{"status", error.status}, {"code", error.code}, {"message", error.what()}}}};
        }
        std::cout << said << std::endl;
    }
}
