// Stands in for bcryptprimitives.dll, which wgpu-native imports and Wine 8 lacks.
#include <windows.h>
// It needs the types above.
#include <ntsecapi.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T count) {
  return RtlGenRandom(bytes, static_cast<ULONG>(count));
}
