#include "vectors.hpp"

int main() { return std::string(vectors::ApiError(404, "NoSuchBucket", "It is gone.").what()) != "It is gone."; }
