# The target is rtsim::client, both after add_subdirectory() and after an install and find_package(rtsim).
cmake_minimum_required(VERSION 3.16)
project(rtsim VERSION 0.1.0 DESCRIPTION "The C client of rtsim" LANGUAGES C)

find_path(RTSIM_ZMQ_INCLUDE zmq.h)
find_library(RTSIM_ZMQ zmq)
find_path(RTSIM_MSGPUCK_INCLUDE msgpuck.h)
find_library(RTSIM_MSGPUCK msgpuck)
if(NOT (RTSIM_ZMQ_INCLUDE AND RTSIM_ZMQ AND RTSIM_MSGPUCK_INCLUDE AND RTSIM_MSGPUCK))
  message(FATAL_ERROR "rtsim's client needs libzmq and msgpuck: on Debian, libzmq3-dev and libmsgpuck-dev")
endif()

set(top_level OFF)
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(top_level ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
  endif()
endif()

# Static, because the structs of rtsim.h may grow between releases.
add_library(rtsim_client STATIC rtsim.c mailbox.c packets.c poller.c)
add_library(rtsim::client ALIAS rtsim_client)
set_target_properties(rtsim_client PROPERTIES
  OUTPUT_NAME rtsim EXPORT_NAME client C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
# A copy, so that the client's other headers stay off its users' include path.
configure_file(rtsim.h include/rtsim.h COPYONLY)
target_include_directories(rtsim_client
  PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  PRIVATE ${RTSIM_ZMQ_INCLUDE} ${RTSIM_MSGPUCK_INCLUDE})
target_link_libraries(rtsim_client PRIVATE ${RTSIM_ZMQ} ${RTSIM_MSGPUCK} m)

if(top_level)
  add_executable(trot trot.c)
  target_link_libraries(trot PRIVATE rtsim::client m)

  include(GNUInstallDirs)
  install(TARGETS rtsim_client EXPORT rtsim INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES rtsim.h TYPE INCLUDE)
  install(EXPORT rtsim NAMESPACE rtsim:: FILE rtsimConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rtsim)
  file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(rtsim.pc.in rtsim.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/rtsim.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
