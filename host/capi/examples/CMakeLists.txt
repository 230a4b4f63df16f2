# cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/dist && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(hotshade-examples C CXX)

find_package(hotshade 0.1 REQUIRED)
find_package(Vulkan REQUIRED)

add_executable(own-compiler own_compiler.c)
target_compile_features(own-compiler PRIVATE c_std_11)
if(TARGET hotshade::static)
  target_link_libraries(own-compiler PRIVATE hotshade::static)
else()
  target_link_libraries(own-compiler PRIVATE hotshade::hotshade)
endif()
# A program with the static library looks for the helper beside itself.
add_custom_command(TARGET own-compiler POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different $<TARGET_FILE:hotshade::helper> $<TARGET_FILE_DIR:own-compiler>)

add_executable(recompiler recompiler.cpp)
target_compile_features(recompiler PRIVATE cxx_std_17)
target_link_libraries(recompiler PRIVATE hotshade::hotshade Vulkan::Vulkan)
