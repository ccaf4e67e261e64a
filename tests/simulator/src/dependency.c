/* A library that another one needs, as cuDNN needs zlibwapi.dll. */
int dependency(void) { return 0; }
