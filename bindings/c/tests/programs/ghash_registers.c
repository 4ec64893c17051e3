// Link this into a program that runs under valgrind. Elsewhere it does nothing.
//
// ring's AVX routine for GHASH zeroes three registers by XORing them with copies of themselves.
// valgrind does not see that they cancel, and takes every AES-GCM tag for uninitialised. This
// gives the registers a value first. A suppression would also hide real garbage in a packet.

#include <stddef.h>
#include <valgrind/valgrind.h>

#ifdef __x86_64__
// The names are valgrind's spelling of `*gcm_ghash_avx`, in any library.
void I_WRAP_SONAME_FNNAME_ZZ(Za, ZagcmZughashZuavx)(void *hash, void *table, void *in, size_t n) {
    OrigFn original;
    VALGRIND_GET_ORIG_FN(original);
    __asm__ volatile("vzeroall");
    CALL_FN_v_WWWW(original, hash, table, in, n);
}
#endif
