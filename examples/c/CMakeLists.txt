# cmake -B build -DCMAKE_PREFIX_PATH=UNPACKED_ARCHIVE && cmake --build build && build/main
cmake_minimum_required(VERSION 3.20)
project(example C)

find_package(hone REQUIRED)
hone_add_model(similarity MODEL similarity.relay FLAGS --target x86-64-v2 --target x86-64-v3 --threads 1)

add_executable(main main.c)
target_link_libraries(main PRIVATE similarity)
