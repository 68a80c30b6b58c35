// R vectors whose elements are in a mapped file. This is C because extendr's own ALTREP classes copy
// their elements once a pointer is asked for.
#include <Rinternals.h>

#include <R_ext/Altrep.h>

static R_altrep_class_t reals, integers, logicals;

// The first datum points at the elements and protects their owner. The second is their number.
static R_xlen_t count(SEXP vector) { return (R_xlen_t) REAL(R_altrep_data2(vector))[0]; }

static void *elements(SEXP vector, Rboolean writable) {
    return R_ExternalPtrAddr(R_altrep_data1(vector));
}

static const void *elements_at_hand(SEXP vector) { return elements(vector, FALSE); }

static R_altrep_class_t with_methods(R_altrep_class_t class) {
    R_set_altrep_Length_method(class, count);
    R_set_altvec_Dataptr_method(class, elements);
    R_set_altvec_Dataptr_or_null_method(class, elements_at_hand);
    return class;
}

void implicitsgd_register_mapped(DllInfo *dll) {
    reals = with_methods(R_make_altreal_class("mapped_reals", "implicitsgd", dll));
    integers = with_methods(R_make_altinteger_class("mapped_integers", "implicitsgd", dll));
    logicals = with_methods(R_make_altlogical_class("mapped_logicals", "implicitsgd", dll));
}

// A vector of the type of `like`.
SEXP implicitsgd_mapped(SEXP like, void *address, size_t length, SEXP owner) {
    SEXP pointer = PROTECT(R_MakeExternalPtr(address, R_NilValue, owner));
    SEXP size = PROTECT(Rf_ScalarReal((double) length));
    int type = TYPEOF(like);
    SEXP vector = R_new_altrep(type == REALSXP ? reals : type == INTSXP ? integers : logicals, pointer, size);
    UNPROTECT(2);
    return vector;
}
