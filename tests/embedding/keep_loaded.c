// Takes the place of the system's, so that the Vulkan driver stays loaded and leaks.txt can name what it leaks.
int dlclose(void *library) {
    (void)library;
    return 0;
}
