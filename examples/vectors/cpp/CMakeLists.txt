cmake_minimum_required(VERSION 3.21)
project(vectors CXX)
set(CMAKE_CXX_STANDARD 17)

add_library(vectors STATIC src/client.cpp src/transport.cpp)
target_include_directories(vectors PUBLIC include)
target_compile_options(vectors PRIVATE -Wall -Wextra -Werror)
target_link_libraries(vectors PRIVATE curl)

add_executable(driver conformance/driver.cpp)
target_link_libraries(driver vectors)

enable_testing()
add_executable(error_test tests/error_test.cpp)
target_link_libraries(error_test vectors)
add_test(NAME error_test COMMAND error_test)
