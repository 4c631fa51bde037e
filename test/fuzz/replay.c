/* Runs a fuzz target on each of the named files, where there is no libFuzzer. */
#include "fuzz.h"

static void replay(const char *path)
{
    FILE *file = fopen(path, "rb");
    uint8_t *data;
    long size;

    REQUIRE(file && fseek(file, 0, SEEK_END) == 0 && (size = ftell(file)) >= 0);
    data = malloc(CL_MAX((size_t)size, 1));
    REQUIRE(data && fseek(file, 0, SEEK_SET) == 0);
    REQUIRE(fread(data, 1, (size_t)size, file) == (size_t)size && fclose(file) == 0);
    LLVMFuzzerTestOneInput(data, (size_t)size);
    free(data);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    printf("%s: replayed %d inputs\n", argv[0], argc - 1);
    return EXIT_SUCCESS;
}
