/* The C++ library inside must not stand in for the process's own. */
{
  global:
    CreateEpFactories;
    ReleaseEpFactory;
  local: *;
};
