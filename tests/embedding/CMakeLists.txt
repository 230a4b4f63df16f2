# The contract's cases, the C++ header's test and the examples, all under AddressSanitizer where there is one.
cmake_minimum_required(VERSION 3.16)
project(hotshade-tests C CXX)

add_compile_options(-g1 -Wall -Wextra -Werror)
if(NOT WIN32)
  # Where addresses are very random, a position-independent program can land in the sanitizer's own memory.
  add_compile_options(-fsanitize=address -fno-pie)
  add_link_options(-fsanitize=address -no-pie)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
add_subdirectory(../../host/capi/examples examples)
set_target_properties(own-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/static")

find_package(hotshade REQUIRED)
find_package(Threads REQUIRED)
find_package(Vulkan REQUIRED)

file(GLOB cases contract/*.c)
add_executable(contract ${cases})
target_compile_options(contract PRIVATE -Wno-missing-field-initializers)
target_compile_definitions(contract PRIVATE _GNU_SOURCE "DIST_PLUGINS=\"${hotshade_DIR}/../../../plugins\"")
target_link_libraries(contract PRIVATE hotshade::hotshade Threads::Threads Vulkan::Vulkan)

add_executable(owners owners.cpp)
target_compile_features(owners PRIVATE cxx_std_17)
target_compile_options(owners PRIVATE -fno-exceptions -pedantic)
target_link_libraries(owners PRIVATE hotshade::hotshade)

if(NOT WIN32)
  target_sources(contract PRIVATE keep_loaded.c)
  target_sources(recompiler PRIVATE keep_loaded.c)
endif()
