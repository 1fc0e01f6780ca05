// Sends calls of the C library's functions that write memory to the executor. The library has no
// hooks in it, so a kernel that made its progress there would look stuck.
//
// The pragmas rename the symbols, and the compiler's -fno-builtin options keep it from expanding the calls in line. The
// macros catch the builtin forms, which libstdc++ and _FORTIFY_SOURCE use, so this comes before any other header.
#pragma once

#include <stddef.h>

extern "C" {
void* warpdog_memcpy(void* to, const void* from, size_t size) noexcept;
void* warpdog_memmove(void* to, const void* from, size_t size) noexcept;
void* warpdog_mempcpy(void* to, const void* from, size_t size) noexcept;
void* warpdog_memccpy(void* to, const void* from, int last, size_t size) noexcept;
void* warpdog_memset(void* to, int value, size_t size) noexcept;
void warpdog_bcopy(const void* from, void* to, size_t size) noexcept;
void warpdog_bzero(void* to, size_t size) noexcept;
char* warpdog_strcpy(char* to, const char* from) noexcept;
char* warpdog_stpcpy(char* to, const char* from) noexcept;
char* warpdog_strcat(char* to, const char* from) noexcept;
char* warpdog_strncpy(char* to, const char* from, size_t size) noexcept;
char* warpdog_stpncpy(char* to, const char* from, size_t size) noexcept;
char* warpdog_strncat(char* to, const char* from, size_t size) noexcept;

// In a kernel, it reads the logical clock.
long warpdog_clock() noexcept;

// The checked forms end the program if they would write more than `room` bytes.
void* warpdog_memcpy_chk(void* to, const void* from, size_t size, size_t room) noexcept;
void* warpdog_memmove_chk(void* to, const void* from, size_t size, size_t room) noexcept;
void* warpdog_mempcpy_chk(void* to, const void* from, size_t size, size_t room) noexcept;
void* warpdog_memset_chk(void* to, int value, size_t size, size_t room) noexcept;
char* warpdog_strcpy_chk(char* to, const char* from, size_t room) noexcept;
char* warpdog_stpcpy_chk(char* to, const char* from, size_t room) noexcept;
char* warpdog_strcat_chk(char* to, const char* from, size_t room) noexcept;
char* warpdog_strncpy_chk(char* to, const char* from, size_t size, size_t room) noexcept;
char* warpdog_stpncpy_chk(char* to, const char* from, size_t size, size_t room) noexcept;
char* warpdog_strncat_chk(char* to, const char* from, size_t size, size_t room) noexcept;
}

#ifndef WARPDOG_CPU_BUILDING_EXECUTOR

#pragma redefine_extname clock warpdog_clock
#pragma redefine_extname memcpy warpdog_memcpy
#pragma redefine_extname memmove warpdog_memmove
#pragma redefine_extname mempcpy warpdog_mempcpy
#pragma redefine_extname memccpy warpdog_memccpy
#pragma redefine_extname memset warpdog_memset
#pragma redefine_extname bcopy warpdog_bcopy
#pragma redefine_extname bzero warpdog_bzero
#pragma redefine_extname strcpy warpdog_strcpy
#pragma redefine_extname stpcpy warpdog_stpcpy
#pragma redefine_extname strcat warpdog_strcat
#pragma redefine_extname strncpy warpdog_strncpy
#pragma redefine_extname stpncpy warpdog_stpncpy
#pragma redefine_extname strncat warpdog_strncat

#define __builtin_memcpy(...) warpdog_memcpy(__VA_ARGS__)
#define __builtin_memmove(...) warpdog_memmove(__VA_ARGS__)
#define __builtin_mempcpy(...) warpdog_mempcpy(__VA_ARGS__)
#define __builtin_memset(...) warpdog_memset(__VA_ARGS__)
#define __builtin_bcopy(...) warpdog_bcopy(__VA_ARGS__)
#define __builtin_bzero(...) warpdog_bzero(__VA_ARGS__)
#define __builtin_strcpy(...) warpdog_strcpy(__VA_ARGS__)
#define __builtin_stpcpy(...) warpdog_stpcpy(__VA_ARGS__)
#define __builtin_strcat(...) warpdog_strcat(__VA_ARGS__)
#define __builtin_strncpy(...) warpdog_strncpy(__VA_ARGS__)
#define __builtin_stpncpy(...) warpdog_stpncpy(__VA_ARGS__)
#define __builtin_strncat(...) warpdog_strncat(__VA_ARGS__)

#define __builtin___memcpy_chk(...) warpdog_memcpy_chk(__VA_ARGS__)
#define __builtin___memmove_chk(...) warpdog_memmove_chk(__VA_ARGS__)
#define __builtin___mempcpy_chk(...) warpdog_mempcpy_chk(__VA_ARGS__)
#define __builtin___memset_chk(...) warpdog_memset_chk(__VA_ARGS__)
#define __builtin___strcpy_chk(...) warpdog_strcpy_chk(__VA_ARGS__)
#define __builtin___stpcpy_chk(...) warpdog_stpcpy_chk(__VA_ARGS__)
#define __builtin___strcat_chk(...) warpdog_strcat_chk(__VA_ARGS__)
#define __builtin___strncpy_chk(...) warpdog_strncpy_chk(__VA_ARGS__)
#define __builtin___stpncpy_chk(...) warpdog_stpncpy_chk(__VA_ARGS__)
#define __builtin___strncat_chk(...) warpdog_strncat_chk(__VA_ARGS__)

#endif
