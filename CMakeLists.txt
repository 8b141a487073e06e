cmake_minimum_required(VERSION 3.18...3.31)
project(fracpool LANGUAGES CXX)

option(FRACPOOL_CHECKED "Warnings are errors, and AddressSanitizer and UBSan watch" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "The compiled backend needs the vector types of GCC or Clang")
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# Each kind of processor gets a module of its own. Within one, the linker could give the portable
# loops an AVX2 copy of a function that both use.
function(add_kernels name)
  nanobind_add_module(${name} NOMINSIZE NB_SUPPRESS_WARNINGS
                      native/labels.cpp native/mode.cpp native/module.cpp native/pool.cpp
                      native/rank.cpp native/shortlist.cpp native/sum.cpp)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_definitions(${name} PRIVATE FRACPOOL_MODULE=${name})
  # The loops are written in vectors already, so -O3 would only make the install slower.
  target_compile_options(${name} PRIVATE -O2 -ftree-vectorize -Wall -Wextra -Wshadow ${ARGN})
  # A fused multiply and add rounds once less, so sums would differ from one processor to the next.
  target_compile_options(${name} PRIVATE -ffp-contract=off)
  if(FRACPOOL_CHECKED)
    target_compile_options(${name} PRIVATE -Werror -O1 -g1 -fsanitize=address,undefined
                           -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
    target_link_options(${name} PRIVATE -fsanitize=address,undefined)
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION fracpool_cli/engine/backends)
endfunction()

add_kernels(_portable)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" FRACPOOL_X86_64)
if(FRACPOOL_X86_64)
  add_kernels(_avx2 -mavx2)
endif()
