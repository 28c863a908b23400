// Loads code objects. Unlike the real layer, it does not check their target: the OpenCL
// runtime above it does. Nothing is freed, since an emulator may cache by address.

#include "common.h"
#include <elf.h>

enum { ABSOLUTE_64 = 3, RELATIVE_64 = 13 };  // the relocations of a linked object
enum { PROPERTIES_AT = 56, USES_DYNAMIC_STACK = 1 << 11 };  // in a kernel's descriptor

typedef struct { char *file, *image; } Executable;
typedef struct { char *address; size_t size; } Symbol;

static Elf64_Shdr *sections_of(char *file) {
  return (Elf64_Shdr *)(file + ((Elf64_Ehdr *)file)->e_shoff);
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *code, size_t size,
                                                       hsa_code_object_reader_t *reader) {
  reader->handle = (uint64_t)memcpy(malloc(size), code, size);
  SUCCEED;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) { SUCCEED; }

hsa_status_t hsa_executable_create_alt(hsa_profile_t profile,
                                       hsa_default_float_rounding_mode_t rounding,
                                       const char *options, hsa_executable_t *executable) {
  executable->handle = (uint64_t)calloc(1, sizeof(Executable));
  SUCCEED;
}

hsa_status_t hsa_executable_destroy(hsa_executable_t executable) { SUCCEED; }
hsa_status_t hsa_executable_freeze(hsa_executable_t executable, const char *options) { SUCCEED; }

hsa_status_t hsa_executable_iterate_symbols(
    hsa_executable_t executable,
    hsa_status_t (*visit)(hsa_executable_t, hsa_executable_symbol_t, void *), void *data) {
  SUCCEED;
}

static char *image_of(char *file) {
  Elf64_Ehdr *header = (Elf64_Ehdr *)file;
  Elf64_Phdr *first = (Elf64_Phdr *)(file + header->e_phoff), *end = first + header->e_phnum;
  size_t size = 0;
  for (Elf64_Phdr *segment = first; segment < end; segment++)
    if (segment->p_type == PT_LOAD) size = segment->p_vaddr + segment->p_memsz;
  char *image = zeroed_pages(size);
  for (Elf64_Phdr *segment = first; segment < end; segment++)
    if (segment->p_type == PT_LOAD)
      memcpy(image + segment->p_vaddr, file + segment->p_offset, segment->p_filesz);
  return image;
}

static bool relocate(Executable *loaded, Elf64_Shdr *section) {
  Elf64_Shdr *table = sections_of(loaded->file) + section->sh_link;
  Elf64_Sym *symbols = (Elf64_Sym *)(loaded->file + table->sh_offset);
  Elf64_Rela *entry = (Elf64_Rela *)(loaded->file + section->sh_offset);
  for (size_t left = section->sh_size / sizeof *entry; left; left--, entry++) {
    int kind = ELF64_R_TYPE(entry->r_info);
    if (kind != ABSOLUTE_64 && kind != RELATIVE_64) return false;
    size_t base = kind == ABSOLUTE_64 ? symbols[ELF64_R_SYM(entry->r_info)].st_value : 0;
    *(char **)(loaded->image + entry->r_offset) = loaded->image + base + entry->r_addend;
  }
  return true;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t executable,
                                                   hsa_agent_t agent,
                                                   hsa_code_object_reader_t reader,
                                                   const char *options,
                                                   hsa_loaded_code_object_t *object) {
  Executable *loaded = (Executable *)executable.handle;
  loaded->file = (char *)reader.handle;
  loaded->image = image_of(loaded->file);
  for (int n = 0; n < ((Elf64_Ehdr *)loaded->file)->e_shnum; n++) {
    Elf64_Shdr *section = sections_of(loaded->file) + n;
    if (section->sh_type == SHT_RELA && !relocate(loaded, section))
      return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
  }
  SUCCEED;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char *name,
                                               const hsa_agent_t *agent,
                                               hsa_executable_symbol_t *out) {
  Executable *loaded = (Executable *)executable.handle;
  Elf64_Shdr *sections = sections_of(loaded->file);
  for (int n = 0; n < ((Elf64_Ehdr *)loaded->file)->e_shnum; n++) {
    if (sections[n].sh_type != SHT_DYNSYM) continue;
    char *names = loaded->file + sections[sections[n].sh_link].sh_offset;
    Elf64_Sym *entry = (Elf64_Sym *)(loaded->file + sections[n].sh_offset);
    for (size_t left = sections[n].sh_size / sizeof *entry; left; left--, entry++) {
      if (strcmp(name, names + entry->st_name)) continue;
      Symbol *symbol = malloc(sizeof *symbol);
      *symbol = (Symbol){loaded->image + entry->st_value, entry->st_size};
      ANSWER(uint64_t, (uint64_t)symbol);
    }
  }
  return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t handle,
                                            hsa_executable_symbol_info_t query, void *out) {
  Symbol *symbol = (Symbol *)handle.handle;
  if (query == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK)
    ANSWER(bool, *(uint16_t *)(symbol->address + PROPERTIES_AT) & USES_DYNAMIC_STACK);
  if (query == HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE) ANSWER(uint32_t, symbol->size);
  ANSWER(char *, symbol->address);
}
