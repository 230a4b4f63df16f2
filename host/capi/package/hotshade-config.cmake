# find_package(hotshade) gives hotshade::hotshade, the shared library, and hotshade::static. The folder may be moved.
if(TARGET hotshade::hotshade)
  return()
endif()
get_filename_component(_hotshade "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(hotshade::hotshade SHARED IMPORTED)
set_target_properties(hotshade::hotshade PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_hotshade}/include")
if(WIN32)
  file(GLOB _hotshade_import "${_hotshade}/lib/*hotshade.dll.*")
  set_target_properties(hotshade::hotshade PROPERTIES
    IMPORTED_LOCATION "${_hotshade}/bin/hotshade.dll" IMPORTED_IMPLIB "${_hotshade_import}")
else()
  set_target_properties(hotshade::hotshade PROPERTIES
    IMPORTED_LOCATION "${_hotshade}/lib/libhotshade.so" IMPORTED_SONAME libhotshade.so)
  add_library(hotshade::static STATIC IMPORTED)
  set_target_properties(hotshade::static PROPERTIES
    IMPORTED_LOCATION "${_hotshade}/lib/libhotshade.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_hotshade}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m;rt;util")
endif()

# The program in which plugins are tried. Ship it beside the library, or beside a program that has the static one.
add_executable(hotshade::helper IMPORTED)
set_target_properties(hotshade::helper PROPERTIES
  IMPORTED_LOCATION "${_hotshade}/bin/hotshade${CMAKE_EXECUTABLE_SUFFIX}")
unset(_hotshade)
unset(_hotshade_import)
