// R calls this on loading. Referring to the Rust library also keeps the linker from dropping it.
void R_init_implicitsgd_extendr(void *dll);
void register_extendr_panic_hook(void);
void implicitsgd_register_mapped(void *dll);

void R_init_implicitsgd(void *dll) {
    register_extendr_panic_hook();
    R_init_implicitsgd_extendr(dll);
    implicitsgd_register_mapped(dll);
}
