#include "transport.hpp"

#include <curl/curl.h>

namespace vectors {

std::string escape(const std::string& text) {
    char* escaped = curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()));
    std::string copy(escaped);
    curl_free(escaped);
    return copy;
}

static size_t append(char* data, size_t, size_t size, void* text) {
    static_cast<std::string*>(text)->append(data, size);
    return size;
}

Response exchange(const Client& client, const char* method, const std::string& target, const std::string& body) {
    Response response;
    CURL* curl = curl_easy_init();
    curl_slist* headers = curl_slist_append(nullptr, ("Authorization: Bearer " + client.token).c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, curl_slist_append(headers, "Content-Type: application/json"));
    curl_easy_setopt(curl, CURLOPT_URL, (client.base_url + target).c_str());
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    if (!body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
    CURLcode outcome = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    if (outcome != CURLE_OK) throw std::runtime_error(curl_easy_strerror(outcome));
    return response;
}

}  // namespace vectors
