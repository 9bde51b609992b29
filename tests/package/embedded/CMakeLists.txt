# A program of somebody else's that runs a trained model.
cmake_minimum_required(VERSION 3.25)
project(embedded LANGUAGES CXX)

find_package(lt 0.1 REQUIRED COMPONENTS dt2)
add_executable(embedded main.cpp)
target_link_libraries(embedded PRIVATE lt::dt2)
