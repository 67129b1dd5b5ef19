#pragma once

#include "vectors.hpp"

namespace vectors {

struct Response {
    long status = 0;
    std::string body;
};

std::string escape(const std::string& text);
Response exchange(const Client& client, const char* method, const std::string& target, const std::string& body);

}  // namespace vectors
