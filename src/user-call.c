// Calls a user's R function so that no jump out of it (an error, Ctrl-C, a restart) passes through
// Rust. This is C because it needs setjmp().
#include <setjmp.h>
#include <string.h>

#include <Rinternals.h>

// Mirrors `Request` in rust/src/callback.rs.
typedef struct {
    SEXP state, function, names, extra, target;
    const double *theta;
    size_t size;
} Request;

// Remembers where a halted jump was going.
static SEXP continuation(void) {
    static SEXP token = NULL;
    if (token == NULL) {
        R_PreserveObject(token = R_MakeUnwindCont());
    }
    return token;
}

// The argument and the call are new each time, as the function may keep either.
static SEXP evaluate(void *data) {
    static SEXP call_symbol = NULL;
    if (call_symbol == NULL) {
        call_symbol = Rf_install("call");
    }
    const Request *request = data;
    SEXP call = PROTECT(Rf_lang1(request->function));
    if (request->size > 0) {
        SEXP theta = PROTECT(Rf_allocVector(REALSXP, request->size));
        memcpy(REAL(theta), request->theta, request->size * sizeof(double));
        if (request->names != R_NilValue) {
            Rf_setAttrib(theta, R_NamesSymbol, request->names);
        }
        SETCDR(call, request->extra ? Rf_list2(theta, request->extra) : Rf_list1(theta));
        UNPROTECT(1);
    }
    Rf_defineVar(call_symbol, call, request->state);
    SEXP value = PROTECT(Rf_eval(call, request->state));
    Rf_defineVar(request->target, value, request->state);
    UNPROTECT(2);
    return value;
}

static void halt(void *landing, Rboolean jumping) {
    if (jumping) {
        longjmp(*(jmp_buf *)landing, 1);
    }
}

// The function's value, or a null pointer where it jumped.
SEXP implicitsgd_call(Request *request) {
    jmp_buf landing;
    if (setjmp(landing)) {
        return NULL;
    }
    return R_UnwindProtect(evaluate, request, halt, &landing, continuation());
}

void implicitsgd_resume(void) {
    R_ContinueUnwind(continuation());
}
