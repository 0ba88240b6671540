/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the ELF file, since dlopen would need the symbols of the plugin's daemon. */
#include "tools/sfabric/doctor/plugin_file.h"

#include <ctype.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/file.h"

#define MAX_SIZE (256 << 20)
#define SYMBOL "plugin_version"

int sf_release_parse(const char *text)
{
    int release = 0;

    for (int part = 0; part < 3; part++) {
        char *end;
        unsigned long number = strtoul(text, &end, 10);

        if (!isdigit((unsigned char)*text) || number > UINT8_MAX || (part < 2 && *end != '.'))
            return 0;
        release = release << 8 | (int)number;
        text = end + 1;
    }
    return release;
}

struct sf_release_name sf_release_name(int release)
{
    struct sf_release_name name;

    snprintf(name.text, sizeof(name.text), "%d.%02d.%d", release >> 16 & 255, release >> 8 & 255,
             release & 255);
    return name;
}

struct image {
    const char *bytes;
    size_t size;
    ElfW(Ehdr) header;
};

static bool fetch(const struct image *image, size_t offset, void *to, size_t size)
{
    if (offset > image->size || size > image->size - offset)
        return false;
    memcpy(to, image->bytes + offset, size);
    return true;
}

static bool fetch_section(const struct image *image, size_t index, ElfW(Shdr) * section)
{
    return index < image->header.e_shnum &&
           fetch(image, image->header.e_shoff + index * sizeof(*section), section,
                 sizeof(*section));
}

static int find_release(const struct image *image, const ElfW(Shdr) * symbols)
{
    ElfW(Shdr) names, home;
    ElfW(Sym) symbol;
    char name[sizeof(SYMBOL)];
    uint32_t release;

    if (!fetch_section(image, symbols->sh_link, &names))
        return -1;
    for (size_t at = 0; at < symbols->sh_size; at += sizeof(symbol)) {
        if (!fetch(image, symbols->sh_offset + at, &symbol, sizeof(symbol)))
            return -1;
        if (!symbol.st_shndx || !fetch(image, names.sh_offset + symbol.st_name, name, sizeof(name)))
            continue;
        if (memcmp(name, SYMBOL, sizeof(name)) != 0 ||
            !fetch_section(image, symbol.st_shndx, &home))
            continue;
        if (fetch(image, home.sh_offset + symbol.st_value - home.sh_addr, &release,
                  sizeof(release)))
            return (int)(release & 0xffffff);
    }
    return -1;
}

int sf_plugin_image_release(const void *bytes, size_t size)
{
    struct image image = {bytes, size};
    ElfW(Shdr) section;

    if (!fetch(&image, 0, &image.header, sizeof(image.header)) ||
        memcmp(image.header.e_ident, ELFMAG, SELFMAG) != 0)
        return -1;
    for (size_t i = 0; fetch_section(&image, i, &section); i++)
        if (section.sh_type == SHT_DYNSYM)
            return find_release(&image, &section);
    return -1;
}

int sf_plugin_file_release(const char *path, struct sf_error *error)
{
    size_t size;
    char *bytes = sf_file_read_regular(path, MAX_SIZE, &size, error);

    if (!bytes)
        return -1;

    int release = sf_plugin_image_release(bytes, size);

    free(bytes);
    if (release < 0)
        return sf_fail(error, "%s is not a Slurm plugin, or is cut short", path);
    return release;
}
