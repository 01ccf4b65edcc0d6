/* How a model is linked: its weights come last, on a huge page, and it exports only hone.h. */
SECTIONS {
  .hone.weights ALIGN(0x200000) : { *(.hone.weights) }
} INSERT AFTER .bss;

VERSION {
  {
    global:
      hone_api_version;
      hone_buffer_release;
      hone_context_create;
      hone_context_release;
      hone_get_output;
      hone_input_info;
      hone_kernel_info;
      hone_model_info;
      hone_model_load;
      hone_model_release;
      hone_optional_input_info;
      hone_output_info;
      hone_pool_create;
      hone_pool_release;
      hone_pool_threads;
      hone_profile;
      hone_run;
      hone_set_input;
      hone_set_output;
      hone_state_copy;
      hone_state_cut;
      hone_state_gather;
      hone_state_length;
      hone_state_name;
      hone_state_reset;
      hone_take_output;
    local: *;
  };
}
